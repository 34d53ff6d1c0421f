import type { Command } from "commander";
import { Problem } from "../schema/diagnostics.ts";
import { BUILD } from "./built.ts";
import { Folder, LOCK_FILE, type Standing } from "./install/folder.ts";

export function register(program: Command): void {
  program
    .command("which")
    .description("show which provider the engines run in a folder")
    .argument("[folder...]", "folders in which init has run", ["."])
    .option("--json", "print the result as JSON")
    .addHelpText("after", "\nExamples:\n  drover which\n  drover which prod staging")
    .action(which);
}

function which(paths: string[], { json }: { json?: boolean }): void {
  const found = paths.flatMap((path) => {
    const folder = new Folder(path, process.env);
    const all = folder.locked();
    if (all.length === 0)
      throw new Problem(`${path} has no ${LOCK_FILE} that names a provider for Proxmox`, "Run init there first.");
    return all.map((each) => ({ folder: path, source: each.source, version: each.version, ...folder.standing(each) }));
  });
  const lines = found.map((each) => {
    const place = paths.length > 1 ? `${each.folder}: ` : "";
    return `${place}${each.source} ${each.version}: ${describe(each, each.folder)}`;
  });
  console.log(json ? JSON.stringify(found) : lines.join("\n"));
}

function describe(standing: Standing, folder: string): string {
  if (standing.runs === "another provider") return "the real provider, not Drover";
  if (standing.runs === "drover") {
    const other = standing.build === BUILD ? "" : `, while this command is build ${BUILD}`;
    return `Drover, ${standing.build ? `build ${standing.build}` : "its first release"}${other}`;
  }
  if (standing.because === "not initialised") return "nothing, until init has run";
  return `nothing, since the lock file pins another build or provider. To switch to this build, run: drover install ${folder}`;
}
