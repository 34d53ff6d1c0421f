// Programs and files from outside the project that vouch for it. Where one is absent, a green run shows less.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheFolder, onPath } from "../../src/cli/files.ts";
import { findPulumi } from "../../src/cli/pulumi/tools.ts";
import { findTool } from "../../src/cli/tools.ts";
import { hasApiSchema } from "./api-schema.ts";

const PEERS = fileURLToPath(new URL("../../../shared/peers/schemas/bpg.json", import.meta.url));

/** Each witness that is absent now, with what goes unchecked without it. Ask after a run, which installs some. */
export function absentWitnesses(): string[] {
  const witnesses: [name: string, present: unknown, loss: string][] = [
    ["Proxmox's API schema", hasApiSchema, "no request was checked against it"],
    ["the peers' files", existsSync(PEERS), "nothing was compared with their schemas, states and requests"],
    ["OpenTofu", findTool("tofu"), "no test ran under it"],
    ["Terraform", findTool("terraform"), "no test ran under it"],
    ["Pulumi", findPulumi("pulumi"), "no test ran under it"],
    ["sshd", existsSync(join(cacheFolder(), "tools/sshd/usr/sbin/sshd")), "nothing went over SSH"],
    ["musl", existsSync(join(cacheFolder(), "tools/musl/bin/sh")), "the build for Alpine was not run"],
    ["xorriso", onPath("xorriso"), "no outside program read the ISO images"],
    ["cloud-init", onPath("cloud-init"), "its own parser did not read the seed"],
    ...["gzip", "xz", "zstd", "bzip2"].map((name): [string, unknown, string] => [
      name,
      onPath(name),
      "no image that it packed was unpacked",
    ]),
    ["actionlint", onPath("actionlint"), "the workflows were not checked"],
  ];
  return witnesses.filter(([, present]) => !present).map(([name, , loss]) => `${name}, so ${loss}`);
}
