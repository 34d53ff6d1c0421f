import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { onPath } from "../../src/cli/files.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { writeFiles } from "../support/programs.ts";

/** Bytes that differ throughout, with a stretch of zeros in the middle and at the end. */
export function filler(seed: string, size = 300_000) {
  const noise = createHash("shake128", { outputLength: size }).update(seed).digest();
  return noise.fill(0, size / 4, size / 2).fill(0, size * 0.75);
}

/** Enough of a qcow2 header for a 64 MiB disk. */
export function qcow2(seed = "qcow2") {
  const bytes = filler(seed).fill(0, 0, 32);
  bytes.write("QFI\xfb", "latin1");
  bytes.writeBigUInt64BE(2n ** 26n, 24);
  return bytes;
}

export function iso(seed = "iso") {
  const bytes = filler(seed);
  bytes.write("CD001", 0x8001);
  return bytes;
}

export const digest = (bytes: Uint8Array | undefined, algorithm = "sha256") =>
  bytes && createHash(algorithm).update(bytes).digest("hex");

export const PACKERS = { gz: "gzip", xz: "xz", zst: "zstd", bz2: "bzip2" };

/** Packs with the format's own program; undefined if that is not installed. */
export function pack(ending: keyof typeof PACKERS, input: Uint8Array, ...options: string[]) {
  const program = onPath(PACKERS[ending]);
  return program ? execFileSync(program, ["-c", "-1", ...options], { input }) : undefined;
}

export function localFile(name: string, bytes: string | Uint8Array) {
  const folder = scratchFolder();
  writeFiles(folder, { [name]: bytes });
  return join(folder, name);
}

export async function listed(sim: Simulator, storage = "local", node = "pve") {
  const rows = await sim.call<{ volid: string; size: number }[]>("GET", `/nodes/${node}/storage/${storage}/content`);
  return Object.fromEntries(rows.map(({ volid, size }) => [volid, size]));
}
