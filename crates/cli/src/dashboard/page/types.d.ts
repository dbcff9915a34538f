// What the server answers, as far as the page reads it.

type View = (parameters: URLSearchParams, state: Now | Error) => Promise<import("./dom.js").Child[]>;

interface Calls {
  projects: { current: string; all: string[] };
  now: Now;
  reviews: ReviewRow[];
  review: {
    id: number;
    review: Review;
    findings: Finding[];
    states: Record<string, string>;
    requests: SentRequest[];
    rounds: ReviewRow[];
    proof: Proof | null;
  };
  waivers: Proof[];
  contract: { path: string; values: Record<string, unknown>; directive: string };
  preview: { implementer: string | null; reviewer: string | null };
  catalogue: Model[];
  sessions: SessionInfo[];
  session: { conversation: Conversation; left_out: number };
  stats: Stats;
  work: { jobs: Job[]; runs: TaskRun[]; journal: JournalEntry[]; map: StoredMap | null };
  acknowledge: unknown;
  waive: unknown;
  mode: unknown;
  start_review: unknown;
  save_contract: unknown;
  link: unknown;
  unlink: unknown;
  hide_session: unknown;
  delete_session: unknown;
  cancel_job: unknown;
}

type Now = {
  status: Status;
  turns: { host: string; session: string; prompt: string | null; active: string }[];
  gauge: { context_left: number | null } | null;
  is_set_up: boolean;
  folder: string;
  version: string;
  choices: (string | null)[];
  rounds: number;
};
type Status = {
  state: string;
  root: string;
  mode: string;
  reviewer: string | string[];
  link: { thread: string } | null;
  phase: { step: string; since: string; round?: number; rounds?: number } | null;
  open_turns: number;
  debt: string[];
  stamp: string;
  last_review: { time: string; round: number; outcome: string } | null;
  findings: Finding[];
  alerts: Alert[];
};
type Alert = { level: string; message: string };
type Finding = Record<"id" | "state" | "severity" | "title" | "scenario" | "fix", string> &
  Record<"file" | "quote" | "resolution", string | null> & {
    line: number | null;
    unconfirmed: boolean;
    by: string[];
    reply: { kind: string; text: string } | null;
  };
type Run = Record<"model" | "effort" | "thread", string | null> & {
  agent: string;
  milliseconds: number;
  looked_at: string[];
  usage: Record<"input" | "cache_read" | "cache_write" | "output", number>;
};
type Review = Record<"time" | "subject" | "outcome" | "summary", string> & {
  round: number;
  checks: { command: string; passed: boolean; output: string }[];
  reviewers: Run[];
  stances: Stance[];
  change: Proof["change"];
};
type ReviewRow = Omit<Review, "checks" | "reviewers" | "stances" | "change"> & {
  id: number;
  files: number;
  paths: string[];
};
type SentRequest = { member: string; text: string; diff: string };
type Stance = {
  answered?: { verdict: string; rules: { n: number; status: string; evidence: string }[] };
  failed?: { unavailable?: { cause: string }; unreadable?: string };
};
type Proof = Record<"id" | "basis" | "time" | "summary", string> & {
  change: Record<string, Record<"before" | "after", { id: string } | null>>;
};
type Model = { name: string; efforts: string[] };
type SessionInfo = { agent: string; modified: string } & Conversation["header"] &
  Record<"first_prompt" | "model", string | null>;
type Conversation = {
  header: { id: string; cwd: string | null };
  model: string | null;
  usage: { total: number };
  turns: { prompt: string | null; steps: Step[] }[];
};
type Step =
  | string
  | {
      answer?: string;
      error?: string;
      tool?: { name: string; input: unknown; ok: boolean | null; output: string | null };
    };
type Stats = Record<"rounds_to_pass" | "findings" | "models" | "projects", Record<string, number>> &
  Record<"milliseconds" | "tokens", { median: number; total: number }> & {
    reviews: number;
    days: Record<string, Record<string, number>>;
  };
type Job = Record<"id" | "state" | "started" | "title", string> & { host: string | null };
type TaskRun = Record<"id" | "lane" | "started", string> &
  Record<"status" | "cause", string | null> & { agent: Run | null; applied: boolean };
type JournalEntry = Record<"id" | "trust" | "claim", string> & { files: string[] };
type Impact = { path: string; reason: string; exists: boolean };
type StoredMap = {
  map: { summary: string } & Record<"direct" | "indirect" | "tests" | "docs_and_config" | "out_of_scope", Impact[]>;
  stale: string[];
  time: string;
  scout: Run;
};
