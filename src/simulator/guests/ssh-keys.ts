import { fail } from "../core/errors.ts";

/** Proxmox asks `ssh-keygen` about each line: its key must name, inside, the type that the line gives. */
export function assertSshKeys(keys: string): void {
  for (const line of keys.split("\n").filter((each) => each.trim() !== "")) {
    const [, type = "", encoded = ""] = /(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+([A-Za-z0-9+/]+=*)(?:\s|$)/.exec(line) ?? [];
    const key = Buffer.from(encoded, "base64");
    if (key.length < 36 + type.length || key.toString("latin1", 4, 4 + type.length) !== type) {
      fail("SSH public key validation error");
    }
  }
}
