import { expect, test } from "vitest";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";

// One stack for all families, since each of Pulumi's commands costs about a second.
test(
  "access, storage, network, SDN, firewall and backup types live their life under Pulumi",
  PATIENT,
  async (context) => {
    const { stack, drover, sim, another } = await pulumiStack(context);
    const program =
      (more: object, ports: readonly string[], options: (name: string) => object = () => ({})) =>
      () => {
        const make = (type: string, name: string, args: object) => new drover[type](name, args, options(name));
        const user = make("User", "user", { userId: "ci@pve" });
        const token = make("UserToken", "token", { userId: user.userId, tokenName: "deploy" });
        make("Acl", "acl", { path: "/vms", roleId: "PVEAuditor", tokenId: token.id });
        make("StorageDirectory", "storage", { resourceId: "archive", path: "/srv/archive", ...more });

        const bridge = make("NetworkLinuxBridge", "bridge", { nodeName: "pve", name: "vmbr2", vlanAware: true });
        const zone = make("SdnZoneVlan", "zone", { resourceId: "lab", bridge: bridge.name });
        const vnet = make("SdnVnet", "vnet", { resourceId: "net", zone: zone.id, tag: 20 });
        make("SdnSubnet", "subnet", { vnet: vnet.id, cidr: "10.7.0.0/24" });

        const rule = ports.map((dport) => ({ type: "in", action: "ACCEPT", proto: "tcp", dport }));
        make("FirewallRules", "rules", { nodeName: "pve", vmId: 9000, rule });
        const pruneBackups = { "keep-last": String(ports.length) };
        make("BackupJob", "job", {
          resourceId: "nightly",
          schedule: "daily",
          storage: "local",
          all: true,
          pruneBackups,
        });
      };
    const ports = async () => (await sim.call("GET", "/nodes/pve/qemu/9000/firewall/rules")).map(({ dport }) => dport);
    const bridges = async () =>
      (await sim.call("GET", "/nodes/pve/network", { type: "any_bridge" })).map(({ iface }) => iface);

    await stack.up(program({ nodes: ["pve2"], backups: { keepLast: 2 } }, ["22", "80"]));
    expect(await sim.call("GET", "/access/acl")).toMatchObject([{ ugid: "ci@pve!deploy" }]);
    expect(await sim.call("GET", "/storage/archive")).toMatchObject({ nodes: "pve2", "prune-backups": "keep-last=2" });
    expect(await bridges()).toEqual(["vmbr0", "vmbr1", "vmbr2", "net"]);
    expect(await sim.call("GET", "/cluster/sdn/vnets/net/subnets", { running: 1 })).toHaveLength(1);
    expect(stack.stored()).not.toContain("ci@pve!deploy=");

    const later = ["443", "80", "22"];
    expect((await stack.up(program({}, later))).actions).toEqual({ storage: "update", rules: "update", job: "update" });
    const held = Object.keys(await sim.call<object>("GET", "/storage/archive"));
    expect(held.filter((key) => key === "nodes" || key === "prune-backups")).toEqual([]);
    expect(await ports()).toEqual(later);
    expect(await sim.call("GET", "/cluster/backup/nightly")).toMatchObject({ "prune-backups": { "keep-last": "3" } });
    expect((await stack.refresh()).actions).toEqual({});
    await stack.expectEmptyPreview();

    const [before, heir] = [stack.resources(), another()];
    sim.requests.length = 0;
    await heir.up(program({}, later, (name) => ({ import: before[name].id })));
    expect(writesTo(sim)).toEqual([]);
    await heir.destroy();
    expect(await sim.call("GET", "/access/users")).toMatchObject([{ userid: "root@pam" }]);
    expect([await bridges(), await ports(), await sim.call("GET", "/cluster/backup")]).toEqual([
      ["vmbr0", "vmbr1"],
      [],
      [],
    ]);
  },
);
