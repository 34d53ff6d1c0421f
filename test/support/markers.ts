// Secrets that are easy to find again, and a cluster whose errors repeat them.
import { generateKeyPairSync } from "node:crypto";
import { expect } from "vitest";
import { parseTotpSecret, totpCode } from "../../src/pve/client/totp.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { deadEndpoint } from "./servers.ts";

export async function markers(sim: Simulator) {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const secrets = {
    token: sim.token.split("=")[1] ?? "",
    password: sim.password,
    totp: "MARKERTOTPSECRETMARKERTOTPSECRET",
    guest: "marker guest/1%&",
    storage: "marker storage/2%&",
    sshKey: privateKey.export({ type: "sec1", format: "pem" }).toString(),
  };
  // This spends a code, and the provider must take the next.
  const value = totpCode(parseTotpSecret(secrets.totp) ?? Buffer.of(), Date.now());
  const totp = `otpauth://totp/root?secret=${secrets.totp}`;
  await sim.call("POST", "/access/tfa/root@pam", { type: "totp", description: "phone", totp, value });
  return {
    ...secrets,
    /** A port of this machine on which SSH is refused. */
    sshPort: Number(new URL((await deadEndpoint()).endpoint).port),
    /** Makes the next storage, the next container and every VM's config fail with the secret in the server's own words. */
    echo() {
      const said = (secret: string) => `cannot use '${secret}' from ${secrets.token}`;
      sim.faults.add({ kind: "error", method: "POST", path: "/storage", message: said(secrets.storage) });
      sim.faults.add({
        kind: "error",
        method: "PUT",
        path: "*/qemu/*/config",
        message: said(secrets.guest),
        times: 100,
      });
      sim.faults.add({ kind: "task-error", method: "POST", path: "*/lxc", message: `cannot use '${secrets.guest}'` });
    },
    expectNoneIn(text: string) {
      const { sshKey, ...rest } = secrets;
      const all = [...Object.values(rest), sshKey.split("\n")[1] ?? "", "PVE:root@pam:"];
      const spellings = all.flatMap((secret) => [
        secret,
        encodeURIComponent(secret),
        JSON.stringify(secret).slice(1, -2),
      ]);
      const leaks = text.split("\n").filter((line) => spellings.some((secret) => line.includes(secret)));
      expect(leaks.map((line) => line.slice(0, 200))).toEqual([]);
    },
  };
}
