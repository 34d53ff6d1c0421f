import { expect } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";

/** Carries out printed commands as the API calls that pveum makes of them, and gives the token. */
export async function pveum(sim: Simulator, printed: string) {
  let token = "";
  for (const line of printed.match(/pveum .*/g) ?? []) {
    const [head = "", ...options] = line.split(" --");
    const params = Object.fromEntries(options.map((each) => /^(\w+) "?(.*?)"?$/.exec(each)?.slice(1) ?? []));
    const [, command, first, second] = /^pveum (.+? (?:add|modify)) (\S+) ?(\S*)$/.exec(head) ?? [];
    if (command === "user add") await sim.call("POST", "/access/users", { userid: first, ...params });
    else if (command === "role add") await sim.call("POST", "/access/roles", { roleid: first, ...params });
    else if (command === "acl modify") await sim.call("PUT", "/access/acl", { path: first, ...params });
    else {
      expect(command).toBe("user token add");
      const made = await sim.call<Record<string, string>>("POST", `/access/users/${first}/token/${second}`, params);
      token = `${made["full-tokenid"]}=${made.value}`;
    }
  }
  return token;
}

/** A token that has only PVEAuditor, on one path. */
export function auditorToken(sim: Simulator, path = "/") {
  const grant = `pveum acl modify ${path} --users auditor@pve --roles PVEAuditor`;
  return pveum(sim, `pveum user add auditor@pve\n${grant}\npveum user token add auditor@pve plans --privsep 0`);
}
