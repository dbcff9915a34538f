// Run by real_agents/browser.rs, in the lab's repository and with its environment. The tests build on each other.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, test } from "node:test";

const { URL: url, HOME, HOSTILE, SCREENSHOTS, PLAYWRIGHT, CHROMIUM } = process.env;
const { chromium } = await import(PLAYWRIGHT);
const browser = await chromium.launch({ executablePath: CHROMIUM });
const peek = (line) => execSync(`codex-peek ${line}`, { encoding: "utf8" });
const json = (line) => JSON.parse(peek(`--json ${line}`));
const faults = [];

async function open(hash, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, ...options });
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script opened ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(`a request to ${request.url()}`));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  await page.goto(`${url}#${hash}`);
  await page.locator("h1").waitFor();
  return page;
}
const click = (within, name) => within.getByRole("button", { name, exact: true }).click();
const see = (page, text) => page.getByText(text).first().waitFor();

after(async () => {
  await browser.close();
  assert.deepEqual(faults, []);
});

test("every view fits in light, in dark and Korean, and on a phone", async () => {
  const session = json("find safer").sessions[0].id;
  const views = [
    "now",
    "reviews",
    "review?id=1",
    "review?id=2",
    "contract",
    "sessions",
    `session?id=${session}`,
    "stats",
    "work",
  ];
  const looks = {
    light: {},
    dark: { colorScheme: "dark" },
    korean: { colorScheme: "dark", locale: "ko-KR" },
    phone: { viewport: { width: 375, height: 760 } },
  };
  for (const [look, options] of Object.entries(looks)) {
    for (const view of views) {
      const page = await open(view, options);
      if (view === "contract") await page.locator(".previews pre").first().waitFor();
      await page.screenshot({
        path: `${SCREENSHOTS}/${look}-${view.replace(/\?id=(\d$)?.*/, "$1")}.png`,
        fullPage: look === "phone" || view === "contract",
      });
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${look} ${view}`);
      assert.equal(
        /[가-힣]/.test(await page.locator("h1, h2").allTextContents()),
        look === "korean",
        `${look} ${view}`,
      );
      await page.close();
    }
  }
});

test("a round shows its finding at its line, the answer, the commands and the proof", async () => {
  const page = await open("reviews");
  await page.getByText("accepts ports that do not exist").click();
  assert.match(await page.locator(".line.cited").textContent(), /^17.*as u16$/);
  assert.match(await page.locator(".line.cited + .finding").textContent(), /wraps around.*fixed: it now parses/);
  assert.match(await page.locator(".finding header").textContent(), /open.*now fixed/);
  await see(page, "grep -rn parse_port src");
  await page.getByRole("link", { name: "Round 2" }).click();
  await see(page, `Proof ${json("proof show").id}`);
  await see(page, json("proof show").change["src/config.rs"].after.id.slice(0, 12));
});

test("text stays text, and the policy stops what would not", async () => {
  const page = await open(`now?project=${HOME}/hostile`);
  await see(page, HOSTILE);
  await page.locator("a.row").click();
  await page.locator(".line.cited").waitFor();
  assert.equal(await page.locator(".line.cited code").textContent(), HOSTILE);
  await page.getByRole("link", { name: "Session", exact: true }).click();
  await page.locator(".prompt").waitFor();
  assert.equal(await page.locator("main :is(img, script, svg, a:not([href^='#']))").count(), 0);
  assert.deepEqual(faults, []);
  await assert.rejects(
    page.locator("main").evaluate((main) => main.insertAdjacentHTML("beforeend", "<b>x</b>")),
    /TrustedHTML/,
  );
  assert.equal(await page.evaluate(() => fetch("http://localhost:9/").catch(() => "stopped")), "stopped");
  await page.waitForTimeout(200);
  assert.ok(faults.splice(0).some((fault) => fault.includes("connect-src")));
});

test("another site cannot act even with the address", async () => {
  const site = createServer((_, response) => response.end("Another site")).listen(0, "127.0.0.1");
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  await page.evaluate(
    (api) => fetch(api, { method: "POST", mode: "no-cors", body: '{"call": "mode", "mode": "off"}' }).catch(() => {}),
    `${url}api`,
  );
  assert.equal(json("status").mode, "code");
  assert.equal((await page.goto(new URL(url).origin)).status(), 403);
  site.close().closeAllConnections();
});

test("a fresh project says what comes next", async () => {
  const page = await open("now");
  await page.getByLabel("Project").selectOption("fresh");
  await see(page, "No unreviewed changes");
  for (const [view, text] of Object.entries({
    Now: "No review yet",
    Stats: "No review in this period",
    Work: "Nothing has been handed out",
  })) {
    await page.locator("nav").getByText(view).click();
    await see(page, text);
    await page.screenshot({ path: `${SCREENSHOTS}/empty-${view.toLowerCase()}.png` });
  }
});

test("the keyboard alone waives a finding, and Escape does not", async () => {
  const page = await open("now");
  await click(page, "Acknowledge");
  await page.locator(".alert").waitFor({ state: "detached" });
  for (let tabs = 0; (await page.evaluate(() => document.activeElement.id)) !== "waive-F2"; tabs++) {
    assert.ok(tabs < 40);
    await page.keyboard.press("Tab");
  }
  for (const key of ["Escape", "Enter"]) {
    assert.equal(json("status").findings.length, 1);
    await page.keyboard.press("Enter");
    await page.locator("dialog").waitFor();
    await page.keyboard.type("It runs in Docker");
    await page.keyboard.press(key);
    await page.locator("dialog").waitFor({ state: "detached" });
  }
  await see(page, "Waived.");
  assert.equal(json("proof show").summary, "It runs in Docker");
  await see(page, "Waived, not reviewed");
  await page.locator("details", { hasText: json("proof show").id }).waitFor();
  await page.screenshot({ path: `${SCREENSHOTS}/light-waived.png` });
});

test("a waiver takes only what its dialog showed, in the project that it was opened in", async () => {
  const page = await open("now");
  const owe = (line) => {
    const event = (name) =>
      JSON.stringify({
        hook_event_name: name,
        session_id: "s",
        cwd: `${HOME}/fresh`,
        tool_name: "Bash",
        tool_input: { command: "x" },
      });
    execSync("codex-peek hook claude", { input: event("PreToolUse") });
    execSync(line, { cwd: `${HOME}/fresh` });
  };
  owe("touch early.txt");
  await page.getByLabel("Project").selectOption("fresh");
  await page.getByRole("heading", { name: "Working", exact: true }).waitFor();
  await click(page, "Waive all");
  await see(page.locator("dialog"), "early.txt");
  await page.screenshot({ path: `${SCREENSHOTS}/light-waiving.png` });
  owe("touch late.txt");
  await page.getByLabel("Reason").fill("Only a draft");
  await click(page.locator("dialog"), "Waive");
  await see(page, "nothing was waived");
  await click(page, "Waive all");
  await page.goBack();
  await page.locator("dialog").waitFor({ state: "detached" });
});

test("a review that starts elsewhere shows without a reload", async () => {
  const page = await open("now");
  peek("review --background");
  await see(page, "Round 1 of 3");
  await page.screenshot({ path: `${SCREENSHOTS}/light-reviewing.png` });
  await page.getByRole("heading", { name: "Verified", exact: true }).waitFor();
});

test("the contract is previewed, saved with its comments, and never over another edit", async () => {
  const [page, path] = [await open("contract"), json("config path").path];
  await page.locator("#models option").first().waitFor({ state: "attached" });
  await page.getByLabel("Agents").fill("claude");
  await page.locator("#models option[value=opus]").waitFor({ state: "attached" });
  await page.locator("#add-reviewer-rules").click();
  await page.keyboard.type('Say "no" to <b>');
  await page.locator(".previews").getByText('R1. Say "no" to <b>').waitFor();
  await page.getByLabel("Directive").fill("Be strict.");
  await click(page, "Reset to the built-in text");
  await page.getByLabel("Rounds").fill("99");
  await see(page, "rounds must be from 1 to 20");
  await page.getByLabel("Rounds").fill("2");
  await click(page, "Save");
  await see(page, "Saved.");
  assert.match(readFileSync(path, "utf8"), /rounds = 2\n# rounds = 3 +# reviews for one prompt/);
  assert.deepEqual(
    [json("config get reviewer.rules"), json("config get reviewer.directive")],
    [['Say "no" to <b>'], null],
  );

  await page.locator(".bar").waitFor({ state: "hidden" });
  appendFileSync(path, "# from an editor\n");
  peek("config set reviewer.timeout 7m");
  await page.locator("input[value='7m']").waitFor();
  await page.getByLabel("Agents").fill("codex");
  await page.getByLabel("Rounds").fill("4");
  peek("config set gate.rounds 5");
  await click(page, "Save");
  await see(page, "gate.rounds was changed elsewhere");
  assert.deepEqual([json("config get reviewer.agent"), json("config get gate.rounds")], ["claude", 5]);
  await page.getByLabel("Rounds").fill("2");
  await page.keyboard.press("Control+s");
  await page.locator(".bar").waitFor({ state: "hidden" });
  assert.deepEqual([json("config get reviewer.agent"), json("config get gate.rounds")], ["codex", 5]);
  assert.match(readFileSync(path, "utf8"), /# from an editor/);
});

test("a session is linked, hidden, and deleted only after a yes", async () => {
  const page = await open("sessions");
  const row = page.locator("li", { hasText: "Which default host" });
  await click(row, "Link");
  await see(row, "linked");
  await click(row, "Hide");
  await row.waitFor({ state: "detached" });
  await page.getByLabel("Hidden ones").check();
  for (const answer of ["Cancel", "Delete"]) {
    assert.equal(json("find safer").sessions.length, 1);
    await click(row, "Delete");
    await click(page.locator("dialog"), answer);
  }
  await see(page, "Deleted.");
  assert.deepEqual([json("find safer").sessions, json("status").link], [[], null]);
});
