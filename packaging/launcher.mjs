#!/usr/bin/env node
// Starts the program that npm has installed for this machine. The hooks name that program, so they never start Node.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const name = `codex-peek-${process.platform}-${process.arch}`;
const file = process.platform === "win32" ? "codex-peek.exe" : "codex-peek";

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`codex-peek: ${message}`);
  process.exit(1);
}

function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch {
    return fail(`the package ${name} is missing. Either there is none for this machine, or npm was told to omit it.`);
  }
}

const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(error.message));

// A terminal sends its interrupt to the program too, which then decides when to end.
process.on("SIGINT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));

child.on("exit", (code, signal) => {
  if (signal === null) {
    process.exit(code);
  }
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
