// `drover demo`, from an executable that is built first if need be.
import { spawnSync } from "node:child_process";
import { EXECUTABLE } from "./build.ts";

// Ctrl-C reaches the demo too, which then cleans up.
process.on("SIGINT", () => {});
process.exitCode = spawnSync(EXECUTABLE, ["demo", ...process.argv.slice(2)], { stdio: "inherit" }).status ?? 1;
