// A view over `codex-peek status --watch --json`. It holds no rule.

const { execFile, spawn } = require("node:child_process");
const { once } = require("node:events");
const { join } = require("node:path");
const { createInterface } = require("node:readline");
const vscode = require("vscode");

/**
 * @typedef {{id: string, state: string, severity: string, title: string, scenario: string, fix: string, file: string | null, line: number | null}} Finding
 * @typedef {{step: string, round?: number, rounds?: number}} Phase
 * @typedef {{state: string, root: string, phase: Phase | null, findings: Finding[], alerts: {level: string, message: string}[]}} Status
 * @typedef {Status | {error: string}} Report
 */

/** @type {Record<string, string>} */
const ICONS = { off: "circle-slash", clean: "eye", verified: "pass", reviewing: "sync~spin", unverified: "error" };

const program = () => vscode.workspace.getConfiguration("codex-peek").get("path", "codex-peek");
/** A notification would make a link of `[text](command:...)`. @param {string} text */
const inert = (text) => text.replaceAll("](", "] (");

/** @param {vscode.StatusBarItem} item @param {Report} report */
function drawItem(item, report) {
  const alerts = "error" in report ? [{ level: "red", message: report.error }] : report.alerts;
  if ("error" in report) item.text = "$(error) peek";
  else {
    const { state, phase } = report;
    const doing = phase?.round ? `round ${phase.round} of ${phase.rounds}` : (phase?.step ?? state);
    item.text = `$(${ICONS[state]}) peek: ${doing}${alerts.length ? ` $(bell) ${alerts.length}` : ""}`;
  }
  const colour = alerts[0]?.level === "red" ? "error" : "warning";
  item.backgroundColor = alerts.length ? new vscode.ThemeColor(`statusBarItem.${colour}Background`) : undefined;
  item.tooltip = alerts.map(({ message }) => message).join("\n") || "Open the codex-peek dashboard";
}

/** A finding that names no file is put on the project's folder. @param {Status} status */
function diagnostics({ root, findings }) {
  const { Error: error, Warning, Information } = vscode.DiagnosticSeverity;
  return findings.map(({ id, state, severity, title, scenario, fix, file, line }) => {
    const [row, level] = [(line ?? 1) - 1, severity <= "P1" ? error : severity === "P2" ? Warning : Information];
    const message = [`${title}${state === "open" ? "" : ` (${state})`}`, scenario, fix && `Fix: ${fix}`]
      .filter(Boolean)
      .join("\n");
    const diagnostic = Object.assign(new vscode.Diagnostic(new vscode.Range(row, 0, row, 10_000), message, level), {
      source: "codex-peek",
      code: `${id} ${severity}`,
    });
    return /** @type {[vscode.Uri, vscode.Diagnostic[]]} */ ([vscode.Uri.file(join(root, file ?? "")), [diagnostic]]);
  });
}

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  const item = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);
  const problems = vscode.languages.createDiagnosticCollection("codex-peek");
  /** @type {Map<string, Report>} */
  const reports = new Map();
  /** @type {Map<string, Promise<string>>} */
  const dashboards = new Map();
  let running = new AbortController();

  const folder = () => {
    const active = vscode.window.activeTextEditor?.document.uri;
    return (
      ((active && vscode.workspace.getWorkspaceFolder(active)) ?? vscode.workspace.workspaceFolders?.[0])?.uri.fsPath ??
      ""
    );
  };
  const draw = () => {
    const report = reports.get(folder());
    if (!report) return item.hide();
    drawItem(item, report);
    item.show();
  };
  /** Runs until the next `watch`. @param {string} cwd @param {string[]} words @param {(why: string) => void} ended */
  const start = (cwd, words, ended) => {
    const { signal } = running;
    const child = spawn(program(), words, { cwd, signal, stdio: ["ignore", "pipe", "ignore"] });
    child.on(
      "error",
      (error) => signal.aborted || ended(`${error.message}. Install codex-peek, or set codex-peek.path.`),
    );
    child.on("exit", () => signal.aborted || ended("codex-peek has stopped. Reload the window to start it again."));
    return createInterface({ input: child.stdout, signal });
  };
  const watch = () => {
    running.abort();
    running = new AbortController();
    for (const each of [reports, dashboards, problems]) each.clear();
    for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
      const hear = (/** @type {Report} */ report) => {
        reports.set(uri.fsPath, report);
        const byRoot = new Map([...reports.values()].flatMap((each) => ("error" in each ? [] : [[each.root, each]])));
        problems.clear();
        problems.set([...byRoot.values()].flatMap(diagnostics));
        draw();
      };
      start(uri.fsPath, ["status", "--watch", "--json"], (error) => hear({ error })).on("line", (line) =>
        hear(JSON.parse(line)),
      );
    }
    draw();
  };
  const run = (/** @type {string} */ command) => () =>
    execFile(program(), [command, "--json"], { cwd: folder() }, (failure, printed) => {
      const { error, message } = JSON.parse(printed || "{}");
      if (failure) vscode.window.showWarningMessage(inert(`codex-peek: ${error ?? message ?? failure.message}`));
      else if (message) vscode.window.showInformationMessage(inert(`codex-peek: ${message}`));
    });
  const dashboard = async () => {
    const cwd = folder();
    const ended = (/** @type {string} */ why) => dashboards.delete(cwd) && vscode.window.showWarningMessage(why);
    const url =
      dashboards.get(cwd) ?? once(start(cwd, ["dashboard", "--no-open"], ended), "line").then(([line]) => line);
    dashboards.set(cwd, url);
    // A remote window forwards the port, and may drop the path in doing so.
    const own = vscode.Uri.parse(await url);
    await vscode.env.openExternal(
      vscode.Uri.joinPath(await vscode.env.asExternalUri(own.with({ path: "/" })), own.path),
    );
  };

  item.command = "codex-peek.dashboard";
  context.subscriptions.push(
    item,
    problems,
    { dispose: () => running.abort() },
    vscode.commands.registerCommand("codex-peek.dashboard", dashboard),
    ...["review", "on", "off"].map((name) => vscode.commands.registerCommand(`codex-peek.${name}`, run(name))),
    vscode.window.onDidChangeActiveTextEditor(draw),
    vscode.workspace.onDidChangeWorkspaceFolders(watch),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("codex-peek") && watch()),
  );
  watch();
};
