// This file is generated from the server's Rust types. Do not edit it. To renew it, run:
// RENEW_TYPES=1 cargo test -p codex-peek --bin codex-peek typescript

/** What the server answers to each call. */
interface Calls {
  acknowledge: Alert[];
  cancel_job: Job;
  catalogue: Model[];
  contract: SavedContract;
  delete_session: null;
  hide_session: null;
  link: Link;
  mode: null;
  now: Now;
  preview: Preview;
  projects: Projects;
  review: ReviewRecord;
  reviews: ReviewRow[];
  save_contract: null;
  session: SessionTail;
  sessions: SessionInfo[];
  start_review: Job;
  stats: Stats;
  unlink: Link | null;
  waive: Waiver;
  waivers: Proof[];
  work: Work;
}

/** What the page sends with each call. */
interface Fields {
  acknowledge: Record<string, never>;
  cancel_job: {
    id: string;
  };
  catalogue: {
    agent: Member;
  };
  contract: Record<string, never>;
  delete_session: {
    id: string;
  };
  hide_session: {
    id: string;
    hidden: boolean;
  };
  link: {
    id: string;
  };
  mode: {
    mode: Mode;
  };
  now: Record<string, never>;
  preview: {
    edits: Record<string, unknown>;
  };
  projects: Record<string, never>;
  review: {
    id: number;
  };
  reviews: ReviewQuery;
  save_contract: {
    seen: Record<string, unknown>;
    edits: Record<string, unknown>;
  };
  session: {
    id: string;
  };
  sessions: {
    search: string;
    hidden: boolean;
    limit?: number | null;
  };
  start_review: Record<string, never>;
  stats: {
    days?: number | null;
    all: boolean;
  };
  unlink: Record<string, never>;
  waive: {
    ids: FindingId[];
    reason: string;
    stamp?: string | null;
  };
  waivers: {
    since?: string | null;
  };
  work: Record<string, never>;
}

type Agent = "codex" | "claude" | "dsh";

type AgentId = string;

type Alert = {
  level: Level;
  kind: AlertKind;
  message: string;
};

type AlertKind = "fail" | "unavailable" | "inconclusive" | "unverified" | "review-died" | "citation" | "reviewer-drift" | "implementer-drift" | "rule-broken" | "contract";

type Base = {
  commit: string;
  tree: string;
};

type Basis = "reviewed" | "checks-only" | "not-shown" | "waived";

type BlobId = string;

type Cause = "baseline" | "not-installed" | "login" | "rate-limit" | "timeout" | "crash" | "no-change" | "boundary" | "policy" | "checks" | "review" | "unreviewed" | "cancelled" | "error";

type Change = Record<string, Edit>;

type CheckResult = {
  command: string;
  passed: boolean;
  output: string;
};

type Conversation = {
  header: Header;
  turns: Turn[];
  model: string | null;
  effort: string | null;
  usage: TokensWithTotal;
  running_total: TokensWithTotal | null;
  context_used: number | null;
  context_window: number | null;
  rate_limits: RateLimit[];
  unknown: Record<string, number>;
  skipped: Skipped[];
};

type Edit = {
  before: Entry | null;
  after: Entry | null;
};

type Entry = {
  mode: FileMode;
  id: BlobId;
};

type Failure = {
  unavailable: {
    cause: string;
    remedy: string;
  };
  unreadable?: never;
} | {
  unreadable: string;
  unavailable?: never;
};

type FileMode = "file" | "executable" | "symlink";

type Finding = {
  id: FindingId;
  state: FindingState;
  subject: Subject;
  severity: Severity;
  title: string;
  file: string | null;
  line: number | null;
  quote: string | null;
  scenario: string;
  fix: string;
  unconfirmed: boolean;
  rule: number | null;
  by: string[];
  late?: boolean;
  reply: Reply | null;
  resolution: string | null;
  user_answer?: string | null;
  forgotten?: boolean;
};

type FindingId = string;

type FindingState = "open" | "parked" | "ask-user" | "fixed" | "withdrawn" | "noted" | "waived" | "dropped";

type Gauge = {
  context_left: number | null;
  limits: RateLimit[];
};

type Header = {
  id: string;
  cwd: string | null;
  started: string | null;
  parent: string | null;
  is_subagent: boolean;
  provider?: string | null;
};

type Host = "claude" | "codex" | "copilot" | "cursor" | "gemini" | "qwen";

type Impact = {
  path: string;
  reason: string;
  exists: boolean;
};

type ImpactMap = {
  summary: string;
  direct: Impact[];
  indirect: Impact[];
  tests: Impact[];
  docs_and_config: Impact[];
  out_of_scope: Impact[];
};

type Job = {
  id: string;
  state: JobState;
  started: string;
  root: string;
  host: string | null;
  task: unknown;
  result: unknown;
};

type JobRow = {
  id: string;
  state: JobState;
  started: string;
  host: string | null;
  title: string;
};

type JobState = "running" | "done" | "failed" | "cancelled" | "dead" | "unknown";

type JournalEntry = {
  id: string;
  files: string[];
  trust: Trust;
  claim: string;
  findings: FindingId[];
};

type LaneStats = {
  outcomes: Record<string, number>;
  milliseconds: number;
  tokens: number;
};

type LastReview = {
  time: string;
  subject: Subject;
  round: number;
  outcome: Outcome;
  summary: string;
};

type Level = "red" | "yellow";

type Link = {
  agent: AgentId;
  thread: string;
  since: string;
};

type Member = string;

type Members = string | Member[];

type Mode = "off" | "code" | "plan-code" | "always";

type Model = {
  name: string;
  efforts: string[];
};

type Now = {
  status: Status;
  turns: TurnInfo[];
  gauge: Gauge | null;
  folder: string;
  is_set_up: boolean;
  version: string;
  choices: (string | null)[];
  rounds: number;
};

type Outcome = "pass" | "pass-with-notes" | "fail" | "inconclusive" | "unavailable";

type Phase = ({
  step: "waiting";
  agent?: never;
  round?: never;
  rounds?: never;
} | {
  step: "checks";
  agent?: never;
  round?: never;
  rounds?: never;
} | {
  step: "review";
  agent: string;
  round: number;
  rounds: number;
}) & ({
  since: string;
});

type Preview = {
  implementer: string | null;
  reviewer: string | null;
};

type Projects = {
  current: string;
  all: string[];
};

type Proof = {
  id: string;
  time: string;
  basis: Basis;
  outcome: Outcome | null;
  change: Change;
  not_shown?: RepoPath[];
  shown_lock_files?: RepoPath[];
  lines?: Record<string, ProvenLines>;
  summary: string;
  findings: Finding[];
  checks: CheckResult[];
  reviewers: ReviewerRun[];
  contract: string;
};

type ProvenLines = string;

type RateLimit = {
  used_percent: number;
  window_minutes: number | null;
  resets_at: number | null;
};

type Reply = {
  kind: ReplyKind;
  text: string;
};

type ReplyKind = "fixed" | "disputed" | "parked" | "ask-user";

type RepoPath = string;

type Review = {
  time: string;
  subject: Subject;
  change: Change;
  round: number;
  outcome: Outcome;
  summary: string;
  findings: Finding[];
  checks: CheckResult[];
  reviewers: ReviewerRun[];
  stances: Stance[];
  contract: string;
  replies: Record<string, Reply>;
  not_shown?: Record<string, string>;
  proof: string | null;
};

type ReviewQuery = {
  before?: number | null;
  outcome?: Outcome | null;
  limit: number;
};

type ReviewRecord = {
  id: number;
  review: Review;
  findings: Finding[];
  states: Record<string, FindingState>;
  requests: SentRequest[];
  rounds: ReviewRow[];
  proof: Proof | null;
};

type ReviewRow = {
  id: number;
  time: string;
  subject: Subject;
  round: number;
  outcome: Outcome;
  summary: string;
  files: number;
  paths: RepoPath[];
};

type ReviewerRun = {
  agent: string;
  model: string | null;
  effort: string | null;
  thread: string | null;
  usage: Tokens;
  microdollars?: number | null;
  milliseconds: number;
  looked_at: string[];
  fallback_reason?: string | null;
  parts?: number;
  other_threads?: string[];
};

type RuleReport = {
  n: number;
  status: RuleStatus;
  evidence: string;
};

type RuleStatus = "met" | "broken" | "n/a";

type Run = {
  id: string;
  started: string;
  status: RunStatus | null;
  cause: Cause | null;
  lane: string;
  agent: ReviewerRun | null;
  repository: string;
  worktree: string;
  branch: string;
  report: string;
  patch_sha256: string | null;
  applied: boolean;
  base: Base;
  tree: string | null;
  contract: string;
  sources: Record<string, string>;
};

type RunStatus = "passed" | "failed" | "blocked";

type SavedContract = {
  path: string;
  values: Record<string, unknown>;
  directive: string;
};

type SentRequest = {
  member: string;
  text: string;
  diff: string;
};

type SessionInfo = {
  agent: Agent;
  path: string;
  id: string;
  cwd: string | null;
  started: string | null;
  parent: string | null;
  is_subagent: boolean;
  provider?: string | null;
  first_prompt: string | null;
  model: string | null;
  modified: string;
  in_project: boolean;
};

type SessionTail = {
  conversation: Conversation;
  left_out: number;
};

type Severity = "P0" | "P1" | "P2" | "P3";

type Shelved = {
  path: RepoPath;
  since: string;
  task: string;
};

type SkipReason = {
  damaged: string;
  unreadable?: never;
} | "unfinished" | "too_long" | {
  unreadable: string;
  damaged?: never;
};

type Skipped = {
  line: number;
  reason: SkipReason;
};

type Spread = {
  median: number;
  most: number;
  total: number;
};

type Stance = {
  answered: {
    verdict: Verdict;
    rules: RuleReport[];
  };
  failed?: never;
} | {
  failed: Failure;
  answered?: never;
};

type State = "off" | "clean" | "reviewing" | "verified" | "unverified";

type Stats = {
  reviews: number;
  outcomes: Record<string, number>;
  days: Record<string, Record<string, number>>;
  models: Record<string, number>;
  projects: Record<string, number>;
  rounds_to_pass: Record<string, number>;
  findings: Record<string, number>;
  milliseconds: Spread;
  tokens: Spread;
  microdollars: Spread;
  priced: number;
  turns: number;
  turns_held: number;
  waited: Spread;
  lanes: Record<string, LaneStats>;
};

type Status = {
  state: State;
  root: string;
  mode: Mode;
  reviewer: Members;
  language: string;
  team_contract: TeamContract | null;
  hook_problems: string[];
  link: Link | null;
  phase: Phase | null;
  open_turns: number;
  debt: RepoPath[];
  shelved: Shelved[];
  stamp: string;
  findings: Finding[];
  alerts: Alert[];
  last_review: LastReview | null;
};

type Step = {
  answer: string;
  error?: never;
  tool?: never;
} | {
  tool: ToolUse;
  answer?: never;
  error?: never;
} | "compacted" | "interrupted" | {
  error: string;
  answer?: never;
  tool?: never;
};

type StoredMap = {
  map: ImpactMap;
  task: string;
  time: string;
  scout: ReviewerRun;
  stale: RepoPath[];
};

type Subject = "change" | "plan" | "answer";

type TeamContract = {
  path: string;
  differences: string[];
  message: string;
  remedy: string | null;
};

type Tokens = {
  input: number;
  cache_read: number;
  cache_write: number;
  output: number;
};

type TokensWithTotal = {
  input: number;
  cache_read: number;
  cache_write: number;
  output: number;
  total: number;
};

type ToolUse = {
  id: string;
  name: string;
  input: unknown;
  ok: boolean | null;
  output: string | null;
};

type Trust = "pinned" | "verified" | "inferred" | "disputed" | "banned";

type Turn = {
  prompt: string | null;
  time: string | null;
  steps: Step[];
  files_changed: string[];
};

type TurnInfo = {
  host: Host | null;
  session: string;
  prompt: string | null;
  active: string;
};

type Verdict = "pass" | "fail" | "inconclusive";

type Waiver = {
  findings: Finding[];
  proof: Proof | null;
};

type Work = {
  jobs: JobRow[];
  runs: Run[];
  journal: JournalEntry[];
  map: StoredMap | null;
};
