// The kinds of fault that other providers have, each through a real engine: OpenTofu on Proxmox 9, Terraform on 8.
import { describe, expect, it, onTestFinished } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { describeEngines } from "../support/engine.ts";
import {
  ARCHIVE,
  allGuests,
  cloudInitSlots,
  KEY,
  keysLike,
  makeTemplate,
  onServer,
  parts,
  powerCalls,
  tokenWith,
  volumes,
  writes,
} from "../support/guests.ts";

const resource = (type: string, name: string, body: string) =>
  `resource "${type}" "${name}" {\n${body.replaceAll("; ", "\n")}\n}\n`;
const vm = (body: string, name = "a") => resource("proxmox_vm", name, body);
const container = (body: string) => resource("proxmox_container", "c", `image = "${ARCHIVE}"; ${body}`);
const CLONE = 'clone = { name = "debian" }';

describeEngines("kinds of fault", (engine) => {
  const pve = engine.name === "tofu" ? 9 : 8;
  const workspace = (options = {}) => engine.workspace({ pve, ...options });

  describe("plans that lie", () => {
    it("settles whatever the server does to tags, descriptions and MACs", async () => {
      const work = await workspace();
      const settings = String.raw`tags = ["Web", "db", "app"]; description = "one \r\ntwo\n"; networks = { net0 = { mac = "MAC" } }`;
      await work.apply(
        vm(settings.replace("MAC", "bc:24:11:aa:bb:0c")) + container(settings.replace("MAC", "bc:24:11:aa:bb:0e")),
      );
      work.sim.requests.length = 0;
      await work.apply(undefined, "-refresh-only");
      await work.expectEmptyPlan();
      expect(writes(work.sim)).toEqual([]);
      expect((await allGuests(work.sim)).map(({ tags }) => tags)).toEqual(["app;db;web", "app;db;web"]);
    });

    it("creates on another node while the cluster's list hides the guest", async () => {
      const work = await workspace();
      const stale = JSON.stringify({ data: await work.sim.call("GET", "/cluster/resources") });
      work.sim.faults.add({ kind: "reply", path: "/cluster/resources", body: stale, times: 1000 });
      await work.apply(vm('node = "pve2"'));
      expect(work.resource("proxmox_vm.a")).toMatchObject({ vm_id: 100, current_node: "pve2", status: "running" });
      await work.expectEmptyPlan();
    });
  });

  describe("losing data", () => {
    it("grows a container's mount point in place", async () => {
      const work = await workspace();
      const config = (size: string) => container(`mounts = { mp0 = { path = "/data", size = "${size}" } }`);
      await work.apply(config("10G"));
      const before = parts((await onServer(work.sim, 100).config()).mp0);
      expect((await work.apply(config("20G"))).actions).toEqual({ "proxmox_container.c": "update" });
      expect(parts((await onServer(work.sim, 100).config()).mp0)).toEqual({ ...before, size: "20G" });
      await work.expectEmptyPlan();
    });

    it("plans only the slot that goes, and refuses to shrink", async () => {
      const work = await workspace();
      const config = (first: string, middle: string) =>
        vm(`disks = { scsi0 = { size = "${first}" }, ${middle} scsi2 = { size = 3 } }`);
      await work.apply(config("8G", "scsi1 = { size = 2 },"));
      const { scsi0, scsi2 } = work.resource("proxmox_vm.a").volumes;
      const { before, after } = (await work.plan(config("8G", ""))).changes["proxmox_vm.a"];
      expect(after.disks).toEqual({ scsi0: before.disks.scsi0, scsi2: before.disks.scsi2 });
      await work.apply(undefined, "saved.plan");
      expect(work.resource("proxmox_vm.a").volumes).toEqual({ scsi0, scsi2 });
      await work.expectEmptyPlan();
      expect((await work.planFailing(config("4G", ""))).text).toMatch(/scsi0 cannot shrink from 8G to 4G/);
    });

    it("lets a clone inherit everything but the card that it drops", async () => {
      const work = await workspace();
      const hardware = {
        bios: "ovmf",
        memory: 4096,
        efidisk0: "local-lvm:1,efitype=4m",
        scsi0: "local-lvm:4",
        ide0: "local-lvm:cloudinit",
      };
      await makeTemplate(work.sim, 9001, {
        ...hardware,
        boot: "order=scsi0",
        net0: "virtio,bridge=vmbr0,tag=7",
        net1: "virtio,bridge=vmbr1",
      });
      await work.apply(vm('name = "copy"; clone = { vm_id = 9001 }; networks = { net1 = null }'));
      const plain = (config: object, ...without: string[]) =>
        Object.entries(config)
          .filter(([key]) => !["digest", "name", "smbios1", "vmgenid", ...without].includes(key))
          .map(
            ([key, value]) =>
              `${key}=${String(value).replace(/(?:vm|base)-\d+-(?:disk-\d+)?|=BC[:\w]+|,size=4M/g, "")}`,
          )
          .sort();
      expect(plain(await onServer(work.sim, 100).config())).toEqual(
        plain(await onServer(work.sim, 9001).config(), "template", "net1"),
      );
      await work.expectEmptyPlan();
    });

    it("writes nothing when the original configuration follows an import", async () => {
      const work = await workspace();
      await work.sim.call("POST", "/pools", { poolid: "web" });
      const settings = `cloud_init = { user = "ops", password = "hunter22", user_data = "#cloud-config\\npackages: [git]\\n" }`;
      await work.apply(
        vm(
          `name = "web"; ${CLONE}; pool = "web"; power = "running"; disks = { scsi0 = { size = "20G" } }; ${settings}`,
        ) + container('password = "hunter22"; vm_id = 300'),
      );
      await work.command("state", "rm", "proxmox_vm.a", "proxmox_container.c");
      work.sim.requests.length = 0;
      await work.import("proxmox_vm.a", "100");
      await work.import("proxmox_container.c", "300");
      expect(Object.values((await work.apply()).actions)).toEqual(["update", "update"]);
      expect(writes(work.sim)).toEqual([]);
      await work.expectEmptyPlan();
    });
  });

  describe("inside the guest", () => {
    it("keeps the template's cloud-init drive, and the keys intact", async () => {
      const work = await workspace();
      await makeTemplate(work.sim, 9001, { scsi0: "local-lvm:2", ide0: "local-lvm:cloudinit" });
      await work.apply(
        vm(
          `clone = { vm_id = 9001 }; cloud_init = { ssh_keys = [<<-EOT\n  ${KEY} card:12 34+x\r\n  ${KEY} two\n\nEOT\n] }`,
        ),
      );
      const config = await onServer(work.sim, 100).config();
      expect(cloudInitSlots(config)).toEqual(["ide0"]);
      expect(decodeURIComponent(config.sshkeys).split("\n")).toEqual([`${KEY} card:12 34+x`, `${KEY} two`]);
      expect(config.cipassword).toBeUndefined();
      await work.expectEmptyPlan();
    });

    it("owns a disk of inline user data, with a token alone", async () => {
      const work = await workspace();
      const config = (word: string) =>
        vm(`${CLONE}; cloud_init = { user_data = "#cloud-config\\nfinal_message: ${word}\\n" }`);
      const attached = async () => {
        const now = await onServer(work.sim, 100).config({ current: 1 });
        expect(cloudInitSlots(now)).toHaveLength(1);
        return work.sim.file(parts(now[cloudInitSlots(now)[0]])[""])?.toString();
      };
      await work.apply(config("first"));
      expect(await attached()).toContain("#cloud-config\nfinal_message: first\n");
      expect((await work.apply(config("second"))).actions).toEqual({ "proxmox_vm.a": "update" });
      expect(await attached()).toContain("final_message: second");
      expect(await volumes(work.sim)).toHaveLength(2);
      await work.expectEmptyPlan();
      await work.destroy();
      expect(await volumes(work.sim)).toEqual([]);
    });

    it("waits for the card's own address, and keeps it when the agent falls silent", async () => {
      const work = await workspace();
      work.sim.faults.behave("*", { dhcpMs: 8000, interfaces: { docker0: "172.17.0.1/16" } });
      await work.apply(vm(`${CLONE}; networks = { net0 = { ipv4 = "dhcp" } }`));
      const { ipv4_address, ipv6_address } = work.resource("proxmox_vm.a");
      expect([ipv4_address, ipv6_address]).toEqual([expect.stringMatching(/^(?!127|172\.17|169)\d/), null]);
      work.sim.faults.behave("*", { agent: "dead" });
      work.sim.requests.length = 0;
      expect((await work.apply()).actions).toEqual({});
      expect(work.resource("proxmox_vm.a").ipv4_address).toBe(ipv4_address);
      expect(work.sim.requests.filter(({ path }) => path.includes("/agent/"))).toHaveLength(1);
    });

    it("restarts only when needed, allowed and announced", async () => {
      const work = await workspace();
      const config = (tag: string, cores: number, restart: string) =>
        vm(`tags = ["${tag}"]; cpu = { cores = ${cores} }; restart = "${restart}"`);
      await work.apply(config("a", 1, "if_needed"));
      work.sim.requests.length = 0;
      expect((await work.apply(config("b", 1, "if_needed"))).warnings).toEqual([]);
      expect((await work.planFailing(config("b", 2, "fail"))).text).toMatch(/would have to restart[\s\S]*cores/);
      expect((await work.apply(config("b", 2, "never"))).text).toMatch(/will need a restart[\s\S]*cpu\.cores/);
      expect([work.resource("proxmox_vm.a").pending, powerCalls(work.sim)]).toEqual([["cores"], []]);
      expect((await work.apply(config("b", 2, "if_needed"))).text).toMatch(/VM 100 will be restarted/);
      expect([
        work.resource("proxmox_vm.a").pending,
        await onServer(work.sim, 100).pending(),
        powerCalls(work.sim),
      ]).toEqual([[], [], ["reboot"]]);
      await work.expectEmptyPlan();
    });
  });

  describe("clusters", () => {
    it("accepts moves among the allowed nodes, and migrates when pinned", async () => {
      const work = await workspace();
      const config = (where: string, memory: string) =>
        vm(`vm_id = 200; ${where}; memory = "${memory}"; disks = { scsi0 = { size = 1 } }`) +
        container(`vm_id = 201; ${where}; memory = "${memory}"`);
      const [either, pinned] = ['allowed_nodes = ["pve", "pve2"]', 'node = "pve"'];
      await work.apply(config(pinned, "1G"));
      await work.apply(config(either, "1G"));
      await onServer(work.sim, 200).call("POST", "/migrate", { target: "pve2", online: 1, "with-local-disks": 1 });
      await onServer(work.sim, 201).call("POST", "/migrate", { target: "pve2", restart: 1 });
      await work.expectEmptyPlan();
      work.sim.requests.length = 0;
      await work.apply(config(either, "2G"));
      expect(writes(work.sim).filter((call) => !call.includes("/nodes/pve2/"))).toEqual([]);
      await work.apply(config(pinned, "2G"));
      expect(await volumes(work.sim)).toEqual(["pve local-lvm:vm-200-disk-0", "pve local-lvm:vm-201-disk-0"]);
      expect([await onServer(work.sim, 200).status(), await onServer(work.sim, 201).status()]).toEqual([
        "running",
        "running",
      ]);
      await work.expectEmptyPlan();
    });

    it("clones from one node's local storage to another's", async () => {
      const work = await workspace();
      await makeTemplate(work.sim, 9001, { scsi0: "local-lvm:2" });
      await work.apply(vm('clone = { vm_id = 9001 }; node = "pve2"'));
      expect((await onServer(work.sim, 100).row()).node).toBe("pve2");
      expect(await volumes(work.sim)).toEqual(["pve2 local-lvm:vm-100-disk-0"]);
      await work.expectEmptyPlan();
    });

    it("lets two runs clone ten VMs each at once", async () => {
      const one = await workspace();
      const two = await engine.workspace({ sim: one.sim });
      for (const vmid of [101, 104, 109]) await one.sim.call("POST", "/nodes/pve/qemu", { vmid });
      const config = vm(`count = 10; ${CLONE}; node = "pve"; power = "stopped"`);
      await Promise.all([one.apply(config), two.apply(config)]);
      const ids = [one, two].flatMap((work) =>
        Object.values(work.instances()).map(({ attributes }) => attributes.vm_id),
      );
      expect(new Set([...ids, 101, 104, 109]).size).toBe(23);
      expect([(await allGuests(one.sim)).length, (await volumes(one.sim)).length]).toEqual([23, 40]);
      await two.expectEmptyPlan();
    });

    it("tells gone from unreachable from forbidden", async () => {
      const work = await workspace();
      Object.assign(work.env, await tokenWith(work.sim, { "/": "Administrator" }));
      await work.apply(
        vm('count = 3; vm_id = 200 + count.index; node = ["pve", "pve2", "pve"][count.index]; power = "stopped"'),
      );
      await work.sim.call("DELETE", "/nodes/pve/qemu/200");
      work.sim.faults.setOnline("pve2", false);
      const plan = await work.planActions();
      expect(plan.actions).toEqual({ "proxmox_vm.a[0]": "create" });
      expect(plan.text).toMatch(/pve2 cannot be reached/);
      await work.sim.call("PUT", "/access/acl", { path: "/vms/202", roles: "NoAccess", users: "ci@pve" });
      expect((await work.planFailing()).text).toMatch(/VM\.Audit[\s\S]*\/vms\/202|\/vms\/202[\s\S]*VM\.Audit/);
    });

    it("comes through failed polls and shows a task's warning", async () => {
      const work = await workspace();
      work.sim.faults.add({ kind: "task-warning", path: "*/clone", message: "thin pool is nearly full" });
      const polls = (["596", "599"] as const).map((kind) => work.sim.faults.add({ kind, path: "*/tasks/*/status" }));
      expect((await work.apply(vm(CLONE))).text).toContain("thin pool is nearly full");
      expect([polls.map(({ hits }) => hits), (await allGuests(work.sim)).length]).toEqual([[1, 1], 1]);
      await work.expectEmptyPlan();
    });

    it("destroys a VM that ignores shutdown, and not one that is protected", async () => {
      const work = await workspace();
      await work.apply(
        vm('vm_id = 200; name = "deaf"; shutdown_timeout = "5s"') + vm("vm_id = 201; protection = true", "b"),
      );
      expect((await work.destroyFailing()).errors).toMatchObject([{ summary: "VM 201 is protected" }]);
      expect((await allGuests(work.sim)).map(({ vmid }) => vmid)).toEqual([201]);
      expect(await onServer(work.sim, 201).status()).toBe("running");
    });
  });

  describe("access and versions", () => {
    it("sends only what was asked and the wizard's settings, and flags at plan what needs root", async () => {
      const work = await workspace();
      Object.assign(
        work.env,
        await tokenWith(work.sim, { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser" }),
      );
      await work.apply(container("networks = { net0 = {} }") + vm('name = "plain"'));
      const sent = (kind: string) =>
        keysLike(
          work.sim.requests.find(({ method, path }) => method === "POST" && path.endsWith(kind))?.params ?? {},
          /./,
        );
      expect([sent("/lxc"), sent("/qemu")]).toEqual([
        ["description", "net0", "ostemplate", "rootfs", "unprivileged", "vmid"],
        ["cpu", "description", "memory", "name", "scsihw", "vmid"],
      ]);
      await work.expectEmptyPlan();
      const { errors } = await work.planFailing(
        container('mounts = { mp0 = { path = "/srv", volume = "/mnt/srv" } }') +
          vm('pci_devices = { hostpci0 = { host = "01:00.0" } }'),
      );
      expect(errors.map(({ summary, detail }) => `${summary} ${detail}`).sort()).toEqual([
        expect.stringMatching(/mounts\.mp0.*root@pam with its password/),
        expect.stringMatching(/pci_devices\.hostpci0.*resource mapping/),
      ]);
    });

    it("keeps the token and a write-only password out of logs, plans and the state", async () => {
      const work = await workspace({ env: { TF_LOG_PROVIDER: "TRACE" } });
      const config = (version: number) =>
        `variable "password" {\n ephemeral = true\n}\n${vm(`${CLONE}; cloud_init = { password_wo = var.password, password_wo_version = ${version} }`)}`;
      work.env.TF_VAR_password = "MARKER-guest-password";
      const runs = [await work.apply(config(1)), await work.plan(config(2))];
      work.sim.faults.add({ kind: "error", method: "PUT", path: "*/config", message: "refused MARKER-guest-password" });
      runs.push(await work.applyFailing(), await work.apply());
      const seen = [
        ...runs.flatMap(({ stdout, stderr }) => [stdout, stderr]),
        await work.command("show", "-json", "saved.plan").catch(() => ""),
        work.read("terraform.tfstate"),
      ];
      const { private: data } = work.instances()["proxmox_vm.a"];
      expect(seen.join()).toContain("/qemu/100/config");
      for (const secret of ["MARKER-guest", work.sim.token.split("=")[1]])
        expect(seen.join() + atob(data)).not.toContain(secret);
      expect(work.sim.requests.filter(({ params, status }) => params.cipassword && status === 200)).toHaveLength(2);
      await work.expectEmptyPlan();
    });

    it("takes a CPU model and a card option that it has never heard of", async () => {
      // Not held to the API schema, which cannot know the option either.
      const sim = await startSimulator({ pve, timeScale: 0.01 });
      onTestFinished(() => sim.close());
      const work = await workspace({ sim });
      const config = (vlan: number) =>
        vm(
          `node = "pve"; power = "stopped"; memory = 2048; cpu = { type = "EPYC-Milan-v2" }; networks = { net0 = { vlan = ${vlan} } }`,
        );
      await work.apply(config(10));
      const rows = await onServer(work.sim, 100).call("GET", "/pending");
      const data = rows.map((row) =>
        row.key === "net0"
          ? { ...row, value: `${row.value},future=7` }
          : row.key === "memory"
            ? { ...row, value: "current=2048" }
            : row,
      );
      work.sim.faults.add({ kind: "reply", path: "*/100/pending", body: JSON.stringify({ data }), times: 2 });
      work.sim.faults.add({ kind: "reply", method: "PUT", path: "*/100/config", body: '{"data":null}' });
      await work.apply(config(20));
      const [first] = work.sim.requests.filter(({ method, params }) => method === "PUT" && params.net0);
      expect(Object.keys(first.params).sort()).toEqual(["digest", "net0"]);
      expect(parts(first.params.net0)).toMatchObject({ tag: "20", future: "7" });
      await work.expectEmptyPlan();
    });
  });
});
