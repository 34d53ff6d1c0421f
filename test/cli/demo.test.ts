import { readdirSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { cleanEnv, executable, ROOT, run, start, tool } from "../support/programs.ts";

async function settings() {
  const [tofu, temporary] = [await tool("tofu"), scratchFolder()];
  const env = { ...cleanEnv(), PATH: dirname(tofu) + delimiter + process.env.PATH, TMPDIR: temporary };
  const leftovers = () => readdirSync(temporary).filter((name) => name.startsWith("drover-demo"));
  return { options: { cwd: ROOT, env }, program: await executable(), leftovers };
}

describe("the demo", () => {
  it("creates, grows, rolls and destroys two VMs from `npm run demo`, with no colour in a pipe", async () => {
    const { options, leftovers } = await settings();
    const { code, stdout, stderr } = await run("npm", ["run", "--silent", "demo"], options);
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toMatch(/2 added.*web-2 .* running +\d+\.\d+.*"20G" -> "32G".*2 changed.*No changes.*2 destroyed/s);
    expect(stdout).toMatch(/"2G" -> "4G".*(web-\d) has its turn.*\n.*\1 is well again\n.*has its turn.*is well again/s);
    expect(stdout).not.toContain("Warning");
    expect(stdout).not.toContain("\u001b");
    expect(leftovers()).toEqual([]);
  });

  it("cleans up after Ctrl-C, and ends with 130", async () => {
    const { options, program, leftovers } = await settings();
    const demo = start(program, ["demo"], options);
    await demo.printed(/tofu init/);
    demo.interrupt();
    expect((await demo.exit).code).toBe(130);
    expect(leftovers()).toEqual([]);
  });
});
