// Makes one executable of a program, with Bun.
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compileScript } from "./npm/executable.ts";

/** Bun's name for a platform, and the Bun that runs on it. */
export interface Platform {
  readonly target: string;
  readonly executablePath: string;
}

const CODES = ["bytecode", "machine-code", "checked-machine-code"] as const;

type Code = (typeof CODES)[number];

/**
 * A run is too short to repay compiling as it goes, so machine code takes half the CPU of bytecode. Bun's compiler for
 * it is experimental and builds only for its own platform, so it is used only where the tests have run on its output.
 */
export function codeFor(platform?: Platform): Code {
  const asked = CODES.find((code) => code === process.env.DROVER_BUILD);
  if (process.env.DROVER_BUILD && !asked) throw new Error(`DROVER_BUILD must be one of ${CODES.join(", ")}.`);
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const tested = process.platform === "linux" && process.arch === "x64" && header.glibcVersionRuntime !== undefined;
  if (platform && !(tested && platform.target === "bun-linux-x64")) return "bytecode";
  return asked ?? (tested ? "machine-code" : "bytecode");
}

/** Compiles the program that Bun's build options describe, for this machine unless another platform is named. */
export async function compileProgram(outfile: string, program: object, platform?: Platform): Promise<void> {
  const code = codeFor(platform);
  if (code === "bytecode") {
    // The provider runs in the user's folder, whose .env and bunfig.toml are not meant for it.
    const options = { outfile, autoloadDotenv: false, autoloadBunfig: false, ...platform };
    await Bun.build({ ...program, bytecode: true, compile: options });
    return;
  }
  const folder = mkdtempSync(join(tmpdir(), "drover-build-"));
  try {
    // The compiler gets plain JavaScript, so that no type annotation, true or not, bears on what the executable does.
    await Bun.build({ ...program, target: "node", format: "cjs", outdir: folder, naming: "drover.cjs" });
    const checks = code === "checked-machine-code" ? ["--aot-harden=proof-checks,bounds-checks"] : [];
    compileScript(process.execPath, "drover.cjs", folder, ["--aot", ...checks]);
    copyFileSync(join(folder, "drover"), outfile);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
