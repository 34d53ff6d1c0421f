import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { ARCHIVE } from "../support/guests.ts";
import { markers } from "../support/markers.ts";
import { PATIENT, pulumiStack } from "../support/pulumi.ts";

test("marker secrets appear in no log, error, event or stored stack under Pulumi", PATIENT, async (context) => {
  const env = { DROVER_LOG: "1", PROXMOX_VE_API_TOKEN: undefined, XDG_CACHE_HOME: scratchFolder() };
  const { stack, drover, sim } = await pulumiStack(context, { env });
  const secret = await markers(sim);
  secret.echo();
  const program = () => {
    const nodes = [{ name: "pve", address: "127.0.0.1", port: secret.sshPort }];
    const ssh = { username: "ops", privateKey: secret.sshKey, nodes };
    const token = { provider: new drover.Provider("token", { apiToken: sim.token, ssh }) };
    const login = { username: "root@pam", password: secret.password, totpSecret: secret.totp };
    const root = { provider: new drover.Provider("root", login) };
    const share = { server: "files.example.com", share: "proxmox", username: "proxmox" };
    const passwords = [{ password: secret.storage }, { passwordWo: secret.storage, passwordWoVersion: 1 }];
    for (const [index, name] of ["one", "two"].entries()) {
      new drover.Vm(`vm-${name}`, { power: "stopped", cloudInit: { password: secret.guest } }, token);
      new drover.Container(
        `ct-${name}`,
        { vmId: 200 + index, image: ARCHIVE, power: "stopped", password: secret.guest },
        root,
      );
      new drover.StorageCifs(name, { resourceId: name, ...share, ...passwords[index] }, token);
    }
    const snippet = { contentType: "snippets", sourceRaw: { fileName: "a.yaml", data: "a" } };
    new drover.FileLegacy("file", { nodeName: "pve", datastoreId: "local", ...snippet }, token);
  };

  // At a high --verbose the engine itself traces every property that it marshals. Drover has only the one level.
  const verbose = ["--debug", "--diff", "--logtostderr", "--logflow"];
  const run = await stack.run(["up", "--continue-on-error", ...verbose], program);

  const events = readFileSync(join(stack.dir, "events.json"), "utf8");
  expect(run.errors.match(/cannot use '\(sensitive\)'/g)?.length, run.errors).toBeGreaterThanOrEqual(3);
  expect(run.errors).toContain("SSH");
  const storages = sim.requests.filter(({ method, path }) => method === "POST" && path === "/storage");
  expect(storages.map(({ params }) => params.password)).toEqual([secret.storage, secret.storage]);
  expect(run.stdout).toContain("POST /access/ticket");
  // With --debug, Pulumi's own Node SDK prints the engine's answer to each registration, secrets and all.
  const ownOfSdk = /RegisterResource RPC finished:.*(\n[\w+/=]+$)*/gm;
  const shown = [run.stdout, run.stderr, run.errors, events].map((text) => text.replace(ownOfSdk, ""));
  secret.expectNoneIn([...shown, stack.stored()].join("\n"));
});
