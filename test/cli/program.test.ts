import { describe, expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratchFolder } from "../support/cleanup.ts";
import { drover } from "../support/programs.ts";

describe("the command line", () => {
  it("prints its version", async () => {
    expect(await drover(["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
  });

  it("has examples in the help of every command", async () => {
    const { stdout } = await drover(["--help"]);
    const commands = [...(/Commands:\n(.*?)\n\n/s.exec(stdout)?.[1] ?? "").matchAll(/^ {2}(?!help)(\w+)/gm)];
    expect(commands.length).toBeGreaterThan(1);
    for (const [, name = ""] of commands) {
      expect((await drover([name, "--help"])).stdout).toMatch(new RegExp(`Examples?:.*drover ${name}`, "s"));
    }
  });

  it.each([
    [["instal"], /Did you mean install/],
    [["install", "--as", "acme/proxmox"], /can stand in for bpg\/proxmox/],
    [["install", "--as", "bpg/proxmox@../x"], /one whole version/],
  ])("ends %j with code 2", async (args, advice) => {
    const exit = await drover(args, { env: { HOME: scratchFolder() } });
    expect(exit).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(advice) });
  });

  it("ends a failure with code 1, no stack and no colour", async () => {
    const { code, stderr } = await drover(["install"], { env: { HOME: import.meta.filename } });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^Error: .*\n$/);
  });
});
