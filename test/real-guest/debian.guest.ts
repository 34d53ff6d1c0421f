// Drover applies to the simulator, and a real Debian with no guest agent boots from each seed that it makes.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, it, vi } from "vitest";
import { SIGNAL_BYTES } from "../../src/guest/bake/recipe.ts";
import { driver } from "../support/driver.ts";
import { KEY, onServer } from "../support/guests.ts";
import { boot, buildImage, diskFrom } from "./qemu.ts";

const MARK = "marker4f1c9";
const TEXT = "Grüße 東京";
const BOOT = { timeout: 1_200_000, interval: 500 };

const MACHINE = {
  node: "pve",
  scsi_controller: "virtio-scsi-single",
  disks: { scsi0: { storage: "local-lvm", image: "local:import/tiny.qcow2" } },
};

/** User data that prints what each command says on the console, and powers off. */
function asking(commands: Record<string, string>, more = "") {
  const lines = Object.entries(commands).map(
    ([name, command]) => `echo "@${name} $(${command} | tr '\\n' ' ')" > /dev/ttyS0`,
  );
  return `#cloud-config\n${more}runcmd: ${JSON.stringify(lines)}\npower_state: { mode: poweroff }\n`;
}

function answersIn(said: string): Record<string, string> {
  const answers = Object.fromEntries(
    [...said.matchAll(/(?<!\w)@(\w+) (.*)/g)].map(([, name, text]) => [name, text.trim()]),
  );
  console.log(answers);
  expect(answers, said).not.toEqual({});
  return answers;
}

beforeAll(buildImage);

it("gives a guest its user, keys, address, DNS and user data from a seed disk", async () => {
  const cluster = await driver();
  await cluster.sim.call("PUT", "/nodes/pve/dns", { search: "lab.example", dns1: "192.0.2.53" });
  const commands = {
    host: "hostname",
    user: "su ops -c 'sudo -n id -un'",
    password: "getent shadow ops",
    keys: "cat /home/ops/.ssh/authorized_keys",
    address: "ip -brief -4 address show eth0",
    route: "ip route show default",
    dns: "cat /run/systemd/resolve/resolv.conf | grep -v '^#'",
    files: "cat /etc/from-user /etc/from-vendor",
    warnings: "grep -E 'WARNING|DEPRECATED' /var/log/cloud-init.log",
  };
  const own = `ssh_authorized_keys: [${KEY.replace("0P1x", "0P1y")} own]\nwrite_files: [{ path: /etc/from-user, content: ${TEXT} }]\n`;
  await cluster.create("proxmox_vm", {
    ...{ ...MACHINE, vm_id: 200, name: "web", power: "stopped" },
    networks: { net0: { bridge: "vmbr0", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" } },
    cloud_init: {
      ...{ user: "ops", password: MARK, ssh_keys: [`${KEY} ops@büro`], user_data: asking(commands, own) },
      vendor_data: `#cloud-config\nbootcmd: ["echo ' ${TEXT}' > /etc/from-vendor"]\n`,
    },
  });

  const answers = answersIn(await (await boot(cluster.sim, 200, diskFrom())).off);

  expect(answers).toMatchObject({ host: "web", user: "root", files: `${TEXT} ${TEXT}`, warnings: "" });
  for (const text of [`${KEY} ops@büro`, "0P1y own"]) expect(answers.keys).toContain(text);
  expect(answers.password).toMatch(/^ops:\$6\$/);
  expect(`${answers.address} ${answers.route}`).toMatch(/192\.0\.2\.10\/24.* via 192\.0\.2\.1 /);
  expect(answers.dns).toMatch(/nameserver 192\.0\.2\.53.*search lab\.example/);
});

/** Begins a bake whose simulated guest hangs, and boots the real one beside it. */
async function baking(user_data: string) {
  const cluster = await driver();
  const { sim } = cluster;
  sim.faults.behave("golden", { cloudInit: "running", agent: "absent" });
  const networks = { net0: { bridge: "vmbr0", ipv4: "dhcp" } };
  const config = {
    ...MACHINE,
    vm_id: 200,
    name: "golden",
    template: true,
    networks,
    cloud_init: { user: "ops", password: MARK },
  };
  const applied = cluster.create("proxmox_vm", { ...config, bake: { user_data, timeout: "1h" } });
  await vi.waitUntil(() => sim.requests.some(({ path }) => path.endsWith("/status/start")), BOOT);
  const disk = diskFrom();
  return { cluster, sim, applied, disk, guest: await boot(sim, 200, disk) };
}

it("bakes a template to its signal, and boots two clones with identities of their own", async () => {
  const secrets = `password: ${MARK}\nssh_authorized_keys: [${KEY} ${MARK}]\n`;
  const { cluster, sim, applied, disk, guest } = await baking(
    `#cloud-config\n${secrets}runcmd: [echo ${MARK}, echo baked > /etc/baked]\n`,
  );
  await vi.waitUntil(async () => (await guest.writtenToSeed()) === SIGNAL_BYTES, BOOT);
  await guest.ask("system_powerdown");
  await guest.off;
  sim.faults.behave("golden", { cloudInit: "done" });
  await applied;
  expect((await onServer(sim, 200).config()).template).toBe(1);

  const commands = {
    baked: "cat /etc/baked",
    host: "hostname",
    machine: "cat /etc/machine-id",
    hostKey: "cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub",
    dhcp: "sleep 5; grep -h ^CLIENTID /run/systemd/netif/leases/*",
    users: "getent passwd | awk -F: '$3 >= 1000 && $3 < 60000 { print $1 $3 }'",
    // The brackets keep the clone's own user data from matching.
    traces: "grep -r -l -E 'drover[-]bake|marker4f1c[9]' /etc /root /home /var/lib/cloud /var/log",
  };
  const bootClone = async (vm_id: number) => {
    const [name, cloud_init] = [`web-${vm_id}`, { user_data: asking(commands) }];
    await cluster.create("proxmox_vm", { vm_id, name, clone: { vm_id: 200 }, power: "stopped", cloud_init });
    return answersIn(await (await boot(sim, vm_id, diskFrom(disk))).off);
  };
  const clones = await Promise.all([201, 202].map(bootClone));
  const alike = { baked: "baked", users: "ops1000", traces: "" };
  expect(clones).toMatchObject([201, 202].map((vmid) => ({ ...alike, host: `web-${vmid}` })));
  for (const name of ["machine", "hostKey", "dhcp"]) {
    expect(new Set(clones.map((clone) => clone[name]).filter(Boolean)).size, name).toBe(2);
  }
});

it("stays on after a bake that failed", async () => {
  const { sim, applied, guest } = await baking("#cloud-config\nruncmd: ['false']\n");
  await vi.waitUntil(() => /Cloud-init v\. \S+ finished/.test(guest.said()) || !guest.isOn(), BOOT);
  await sleep(90_000);
  expect(guest.isOn(), guest.said()).toBe(true);
  expect(await guest.writtenToSeed()).toBe(0);
  const refused = expect(applied).rejects.toThrow(/went off before its bake had ended/);
  await onServer(sim, 200).call("POST", "/status/stop");
  await refused;
});
