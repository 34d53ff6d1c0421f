import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { describe, expect, it } from "vitest";
import { obtainPulumi } from "../../src/cli/pulumi/tools.ts";
import { findTool, obtainTool, PLATFORM, TOOLS, type ToolName } from "../../src/cli/tools.ts";
import { cleanUp, scratchFolder } from "../support/cleanup.ts";
import { ROOT, succeed, writeFiles } from "../support/programs.ts";

const quiet = () => {};

/** A machine with nothing on PATH, and a local server that plays the maker's release. */
async function machine(name: ToolName, checksum?: string) {
  const archive = zipSync({ LICENSE: strToU8("…"), [name]: strToU8("#!/bin/sh\necho released\n") });
  const stem = `${name}_${TOOLS[name].version}`;
  const sum = checksum ?? createHash("sha256").update(archive).digest("hex");
  const files: Record<string, string | Uint8Array> = {
    [`/${stem}_${PLATFORM}.zip`]: archive,
    [`/${stem}_SHA256SUMS`]: `${"1".repeat(64)}  ${stem}_plan9_386.zip\n${sum}  ${stem}_${PLATFORM}.zip\n`,
  };
  const asked: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    asked.push(url);
    response.writeHead(url in files ? 200 : 404, { connection: "close" }).end(files[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => server.close());
  const mirror = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const env = { PATH: scratchFolder(), DROVER_CACHE_DIR: scratchFolder(), DROVER_TOOLS_MIRROR: mirror };
  const addProgram = (program: string, script: string) => {
    writeFiles(env.PATH, { [program]: `#!/bin/sh\nPATH=/bin:/usr/bin\n${script}\n` });
    chmodSync(join(env.PATH, program), 0o755);
  };
  return { env, asked, addProgram };
}

describe("getting an engine", () => {
  it.each(["tofu", "terraform"] as const)("takes %s from its release once, then from the cache", async (name) => {
    const { env, asked } = await machine(name);
    const path = await obtainTool(name, quiet, env);
    expect(await succeed(path, [])).toBe("released\n");
    expect(await obtainTool(name, quiet, env)).toBe(path);
    expect(asked).toHaveLength(2);
  });

  it("refuses an archive whose checksum is wrong, and keeps nothing", async () => {
    const { env } = await machine("tofu", "0".repeat(64));
    await expect(obtainTool("tofu", quiet, env)).rejects.toThrow(/checksum.*Put tofu on PATH/s);
    expect(findTool("tofu", env)).toBeUndefined();
  });

  it("prefers PATH", async () => {
    const { env, addProgram } = await machine("tofu");
    addProgram("tofu", "");
    expect(await obtainTool("tofu", quiet, env)).toBe(join(env.PATH, "tofu"));
  });

  it("prefers micromamba to the release", async () => {
    const { env, asked, addProgram } = await machine("tofu");
    addProgram(
      "micromamba",
      `while [ "$1" != -p ]; do shift; done; mkdir -p "$2/bin"
       printf '#!/bin/sh\\necho %s\\n' "$4 $5" > "$2/bin/tofu"; chmod +x "$2/bin/tofu"`,
    );
    expect(await succeed(await obtainTool("tofu", quiet, env), [])).toBe(
      `conda-forge opentofu=${TOOLS.tofu.version}\n`,
    );
    expect(asked).toEqual([]);
  });

  it("falls back to the release when micromamba fails", async () => {
    const { env, addProgram } = await machine("tofu");
    addProgram("micromamba", "exit 1");
    expect(await succeed(await obtainTool("tofu", quiet, env), [])).toBe("released\n");
  });
});

describe("getting Pulumi", () => {
  it("takes PATH, else conda-forge, else Go, and else says what to do", async () => {
    const { env, addProgram } = await machine("tofu");
    const obtain = () => obtainPulumi("pulumi", { root: ROOT, say: quiet, env });
    const writes = (file: string, word: string) => `printf '#!/bin/sh\\necho ${word}\\n' > ${file}; chmod +x ${file}`;
    addProgram("micromamba", "echo no such package >&2; exit 1");
    await expect(obtain()).rejects.toThrow(/no such package.*Install Pulumi/s);
    addProgram("go", `while [ "$1" != -o ]; do shift; done; ${writes('"$2"', "built")}`);
    expect(await succeed(await obtain(), [])).toBe("built\n");
    env.DROVER_CACHE_DIR = scratchFolder();
    addProgram(
      "micromamba",
      `while [ "$1" != -p ]; do shift; done; mkdir -p "$2/bin"; ${writes('"$2/bin/pulumi"', "conda")}`,
    );
    expect(await succeed(await obtain(), [])).toBe("conda\n");
    addProgram("pulumi", "");
    expect(await obtain()).toBe(join(env.PATH, "pulumi"));
  });
});
