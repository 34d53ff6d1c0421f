/** Rules read from Proxmox's source, for requests beside those of the recordings. */
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { formOf, rawRequest, tokenRequest } from "../support/sim-http.ts";

type Request = readonly [line: string, params?: Record<string, unknown>];
/** The answer to the last request: its data, or the text of its refusal, its task's included. */
type Case = readonly [title: string, requests: readonly Request[], answer: unknown];

const VM = "/nodes/pve/qemu/100";
const CT = "/nodes/pve/lxc/200";
const OVA = "local:import/app.ova";
const UNKNOWN_TASK = "UPID:pve:00000001:00000001:00000001:qmstart:100:root@pam:";

const vm = (config = {}): Request => ["POST /nodes/pve/qemu", { vmid: 100, ...config }];
const ct = (config = {}): Request => [
  "POST /nodes/pve/lxc",
  { vmid: 200, ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1", ...config },
];
const set = (params): Request => [`PUT ${VM}/config`, params];
const power = (action: string, params = {}): Request => [`POST ${VM}/status/${action}`, params];
const snapshot = (snapname: string, params = {}): Request => [`POST ${VM}/snapshot`, { snapname, ...params }];
const importing = (source: string, params = {}) => vm({ scsi0: `local-lvm:0,import-from=${source}`, ...params });
const [START, CONFIG]: Request[] = [power("start"), [`GET ${VM}/config`]];
const volumesOn = (storage: string): Request => [`GET /nodes/pve/storage/${storage}/content`, { content: "images" }];
const having = (keys) => expect.objectContaining(keys);
const saying = (part: string) => expect.stringContaining(part);

/** A tar archive, with no more of a header than a name and a size. */
function tar(members: Record<string, string>) {
  const padded = (text: string) => text.padEnd(Math.ceil(text.length / 512) * 512, "\0");
  const entry = ([name, text]) => padded(`${name.padEnd(124, "\0")}${text.length.toString(8)}`) + padded(text);
  return Object.entries(members).map(entry).join("");
}

async function bare() {
  const files = [
    { name: "import/app.ova", text: tar({ "app.ovf": "<Envelope/>", "disk.raw": "x".repeat(2048) }) },
    { name: "vztmpl/tiny.tar.gz", size: 1024 },
  ];
  const storages = [
    { id: "local", type: "dir", content: "iso,vztmpl,import", options: { path: "/var/lib/vz" }, files },
    { id: "tank", type: "zfspool", content: "images,rootdir" },
  ];
  const cluster = { extends: "bare" as const, storages, nodes: [{ name: "pve2" }], cpuModels: ["mine"] };
  const sim = await startSimulator({ cluster, timeScale: 0 });
  onTestFinished(() => sim.close());
  return sim;
}

async function answerTo(requests: readonly Request[]) {
  const sim = await bare();
  const send = ([line, params]: Request) => sim.call(...(line.split(" ") as [string, string]), params);
  for (const request of requests.slice(0, -1)) await send(request).then(() => sim.settle());
  return send(requests.at(-1)).catch((error) => error.message);
}

const VMS: Case[] = [
  ["a CPU model has only its own versions", [vm({ cpu: "Haswell-v9" })], saying("cputype 'Haswell-v9' is not defined")],
  ["a version of a model", [vm({ cpu: "EPYC-Rome-v4" }), CONFIG], having({ cpu: "EPYC-Rome-v4" })],
  ["a custom model must be defined", [vm(), set({ cpu: "custom-x" })], saying("Custom cputype 'x' not found")],
  ["a defined one runs", [vm({ cpu: "custom-mine" }), START, CONFIG], having({ cpu: "custom-mine" })],
  [
    "the list of models",
    [["GET /nodes/pve/capabilities/qemu/cpu"]],
    expect.arrayContaining([
      { name: "Skylake-Server-v5", vendor: "GenuineIntel", custom: 0 },
      { name: "x86-64-v3", vendor: "default", custom: 0, abstract: 1 },
      { name: "custom-mine", vendor: "default", custom: 1 },
    ]),
  ],
  ["a bad affinity", [vm({ affinity: "3-1" })], saying("unable to parse cpuset option")],
  ["an address with a zone", [vm({ ipconfig0: "ip6=fe80::1%eth0/64" })], saying("ipv6 network configuration")],
  ...(
    [
      [{ cpu: "cortex-a57" }, "CPU model 'cortex-a57' does not exist for configured vCPU architecture 'x86_64'"],
      [{ cpu: "kvm32", bios: "ovmf" }, "OVMF (UEFI) BIOS is not supported on 32-bit CPU types"],
      [{ machine: "pc-q35-12.0" }, "'11.1.4' is too old to run machine type 'pc-q35-12.0+pve0'"],
      [{ machine: "pc-i440fx-9.2+pve2" }, "(max feature level for 9.2 is pve1)"],
      [{ machine: "pc-i440fx-8.5" }, "start failed: QEMU exited with code 1"],
      [{ machine: "pc-i440fx-4.0", scsi14: "local-lvm:1" }, "scsi14: machine version 4.1~pve2 or higher"],
      [{ serial0: "/dev/none" }, "no such serial device"],
      [{ parallel0: "/dev/parport0" }, "no such parallel device"],
      [{ hugepages: "2" }, "use hugepages at /usr/share/perl5/PVE/QemuServer/Memory.pm line 388."],
    ] as const
  ).map(([config, text]): Case => [`starting with ${JSON.stringify(config)}`, [vm(config), START], saying(text)]),
  [
    "USB is not hot-plugged into an old machine",
    [vm({ machine: "pc-i440fx-7.0", ostype: "l26" }), START, set({ usb0: "spice" }), [`GET ${VM}/pending`]],
    expect.arrayContaining([{ key: "usb0", pending: "spice" }]),
  ],
  [
    "a start resumes a VM that a backup has locked",
    [vm(), START, set({ lock: "backup" }), power("suspend"), START, [`GET ${VM}/status/current`]],
    having({ qmpstatus: "running" }),
  ],
  [
    "the agent shuts its guest down",
    [vm({ agent: 1 }), START, [`POST ${VM}/agent/shutdown`], [`GET ${VM}/status/current`]],
    having({ status: "stopped" }),
  ],
  [
    "the agent remembers a freeze",
    [
      vm({ agent: 1 }),
      START,
      [`POST ${VM}/agent`, { command: "fsfreeze-freeze" }],
      [`POST ${VM}/agent/fsfreeze-status`],
    ],
    { result: "frozen" },
  ],
  ["every command needs an agent", [vm(), [`POST ${VM}/agent/fstrim`]], saying("No QEMU guest agent configured")],
  ["a directory needs its guest", [[`GET ${VM}/status`]], saying("100.conf' does not exist")],
];

const DISKS: Case[] = [
  ["an OVA is unpacked on a storage for images", [importing(`${OVA}/disk.raw`)], saying("working storage 'local'")],
  [
    "the unpacked disk takes a number, and goes",
    [importing(`${OVA}/disk.raw`, { "import-working-storage": "local-lvm" }), volumesOn("local-lvm")],
    [having({ volid: "local-lvm:100/vm-100-disk-1.raw", size: 2048 })],
  ],
  [
    "a disk that the OVA lacks",
    [importing(`${OVA}/other.vmdk`, { "import-working-storage": "shared1" })],
    expect.stringMatching(/error during extraction: command 'tar -x .* other.vmdk' failed: exit code 2/),
  ],
  ["an OVA is no disk", [importing(OVA)], saying("not a QEMU image format 'ova'")],
  ["an OVA is measured as raw", [[`GET /nodes/pve/storage/local/content/${OVA}`]], having({ format: "raw" })],
  [
    "importing a missing disk",
    [importing("shared1:900/vm-900-disk-0.raw")],
    saying("could not get size of shared1:900/"),
  ],
  [
    "importing an EFI disk as another",
    [vm({ efidisk0: "tank:1" }), importing("tank:vm-100-disk-0", { vmid: 101 })],
    saying("cloning from/to EFI disk requires EFI disk"),
  ],
  ["a device that the node lacks", [vm(), set({ scsi0: "/dev/sdz" })], saying("volume /dev/sdz does not exist")],
  [
    "a vmdk does not grow",
    [vm({ scsi0: "local-lvm:1,format=vmdk" }), [`PUT ${VM}/resize`, { disk: "scsi0", size: "2G" }]],
    saying("can't resize this image format"),
  ],
  [
    "a file grows by whole KiB",
    [vm({ scsi0: "local-lvm:1" }), [`PUT ${VM}/resize`, { disk: "scsi0", size: "+1" }], volumesOn("local-lvm")],
    [having({ size: 2 ** 30 + 1024 })],
  ],
  [
    "a moved cloud-init drive leaves nothing behind",
    [
      vm({ ide2: "local-lvm:cloudinit" }),
      [`POST ${VM}/move_disk`, { disk: "ide2", storage: "shared1" }],
      volumesOn("local-lvm"),
    ],
    [],
  ],
  [
    "a disk whose options do not fit its new bus",
    [
      vm({ scsi0: "local-lvm:1,ssd=1" }),
      vm({ vmid: 101 }),
      [`POST ${VM}/move_disk`, { disk: "scsi0", "target-vmid": 101, "target-disk": "virtio0" }],
    ],
    saying("for target disk format - format error"),
  ],
  [
    "a replicated VM takes no local file",
    [
      vm({ scsi0: "tank:1" }),
      ["POST /cluster/replication", { id: "100-0", type: "local", target: "pve2" }],
      set({ scsi1: "local-lvm:1,replicate=0", scsi2: "shared1:1" }),
      set({ scsi3: "local-lvm:1" }),
    ],
    saying("cannot add non-replicatable volume to a replicated VM"),
  ],
  [
    "a directory has no quotas",
    [
      [
        "POST /nodes/pve/storage/shared1/content",
        { vmid: 900, filename: "subvol-900-a.subvol", format: "subvol", size: "1G" },
      ],
    ],
    saying("storage does not support subvol quotas"),
  ],
];

const withMemory = [
  vm({
    cpu: "x86-64-v2-AES",
    machine: "q35",
    scsi0: "tank:1",
    scsi1: "shared1:1,format=qcow2",
    net0: "virtio,bridge=vmbr0",
  }),
  START,
];
const SAVED = {
  runningmachine: "pc-q35-11.1+pve0",
  runningcpu: "qemu64,+aes,enforce,+kvm_pv_eoi,+kvm_pv_unhalt,+pni,+popcnt,+sse4.1,+sse4.2,+ssse3",
  "running-nets-host-mtu": "net0=1500",
};
const unsaved = expect.toSatisfy((config) => config.scsi0 && !/running|vmstate|lock/.test(Object.keys(config).join()));

const SNAPSHOTS: Case[] = [
  [
    "memory goes to the shared storage, with a note of its QEMU",
    [...withMemory, snapshot("one", { vmstate: 1 }), [`GET ${VM}/snapshot/one/config`]],
    having({ ...SAVED, vmstate: "shared1:100/vm-100-state-one.raw" }),
  ],
  [
    "a rollback drops the note",
    [...withMemory, snapshot("one", { vmstate: 1 }), [`POST ${VM}/snapshot/one/rollback`], CONFIG],
    unsaved,
  ],
  [
    "hibernation has the note too",
    [...withMemory, power("suspend", { todisk: 1 }), CONFIG],
    having({ ...SAVED, lock: "suspended" }),
  ],
  ["until the VM resumes", [...withMemory, power("suspend", { todisk: 1 }), power("resume"), CONFIG], unsaved],
  [
    "or its state is deleted",
    [...withMemory, power("suspend", { todisk: 1 }), set({ delete: "vmstate" }), CONFIG],
    unsaved,
  ],
  [
    "encrypted memory is not saved",
    [vm({ "amd-sev": "std" }), snapshot("one", { vmstate: 1 })],
    saying("a VM with: amd-sev"),
  ],
  ["only the exact name is reserved", [vm(), snapshot("Current"), CONFIG], having({ parent: "Current" })],
  [
    "ZFS goes back one snapshot",
    [vm({ scsi0: "tank:1" }), snapshot("one"), snapshot("two"), [`POST ${VM}/snapshot/one/rollback`]],
    saying("can't rollback, 'one' is not most recent snapshot on 'tank:vm-100-disk-0'"),
  ],
  [
    "a rollback frees a later cloud-init drive",
    [
      vm(),
      snapshot("one"),
      set({ ide2: "shared1:cloudinit" }),
      [`POST ${VM}/snapshot/one/rollback`],
      volumesOn("shared1"),
    ],
    [],
  ],
  [
    "a volume that only a deleted snapshot held becomes unused",
    [
      ct({ rootfs: "tank:1", mp0: "tank:1,mp=/a" }),
      [`POST ${CT}/snapshot`, { snapname: "one" }],
      [`PUT ${CT}/config`, { delete: "mp0" }],
      [`PUT ${CT}/config`, { delete: "unused0" }],
      [`DELETE ${CT}/snapshot/one`],
      [`GET ${CT}/config`],
    ],
    having({ unused0: "tank:subvol-200-disk-1" }),
  ],
];

const CONTAINERS: Case[] = [
  ["an alias of a time zone", [ct({ timezone: "Etc/UTC" })], saying("invalid time zone 'Etc/UTC'")],
  ["a limit in place of cores is text", [ct({ cpulimit: 1.5 }), [`GET ${CT}/status/current`]], having({ cpus: "1.5" })],
  [
    "deleting a key does not cancel its pending value",
    [
      ct({ start: 1 }),
      [`PUT ${CT}/config`, { tty: 1 }],
      [`PUT ${CT}/config`, { delete: "tty" }],
      [`GET ${CT}/pending`],
    ],
    expect.arrayContaining([{ key: "tty", pending: 1 }]),
  ],
];

const bob = (params = {}): Request => ["POST /access/users", { userid: "bob@pve", ...params }];
const grant = (path: string): Request => ["PUT /access/acl", { path, users: "bob@pve", roles: "PVEAuditor" }];
const pool = (poolid: string, params = {}): Request => ["POST /pools", { poolid, ...params }];

const REST: Case[] = [
  [
    "a comment is trimmed, and makes an empty address appear",
    [bob({ comment: " a\n " }), ["GET /access/users/bob@pve"]],
    having({ comment: "a\n", email: "" }),
  ],
  ["so is a pool's", [pool("a", { comment: " x " }), ["GET /pools"]], [{ poolid: "a", comment: "x" }]],
  [
    "a nested pool leaves its entries behind",
    [bob(), pool("a"), pool("a/b"), grant("/pool/a/b"), ["DELETE /pools", { poolid: "a/b" }], ["GET /access/acl"]],
    [having({ path: "/pool/a/b" })],
  ],
  [
    "a top-level pool takes those below it along",
    [bob(), pool("a"), grant("/pool/a/b"), grant("/pool/ab"), ["DELETE /pools/a"], ["GET /access/acl"]],
    [having({ path: "/pool/ab" })],
  ],
  [
    "permissions list the paths above an entry",
    [bob(), grant("/"), grant("/sdn/zones/localnetwork"), ["GET /access/permissions", { userid: "bob@pve" }]],
    having({ "/sdn/zones": having({ "SDN.Audit": 1 }) }),
  ],
  ["`errors` beats `statusfilter`", [vm(), ["GET /nodes/pve/tasks", { errors: 1, statusfilter: "ok" }]], []],
  ["an unknown status", [["GET /nodes/pve/tasks", { statusfilter: "fine" }]], saying("invalid status 'fine'")],
  [
    "the log of an unknown task",
    [[`GET /nodes/pve/tasks/${UNKNOWN_TASK}/log`]],
    [{ n: 1, t: "unable to open file - No such file or directory" }],
  ],
  ["`_dc` is ignored", [["GET /pools", { _dc: 1 }]], []],
];

test.each([...VMS, ...DISKS, ...SNAPSHOTS, ...CONTAINERS, ...REST])("%s", async (_title, requests, answer) => {
  expect(await answerTo(requests)).toEqual(answer);
});

test("a token's finished tasks are filtered by its user's name alone", async () => {
  const sim = await bare();
  await tokenRequest(sim, "POST", "/nodes/pve/qemu", { vmid: 100 });
  await sim.settle();
  expect(await sim.call("GET", "/nodes/pve/tasks", { userfilter: "ROOT@" })).toHaveLength(1);
  expect(await sim.call("GET", "/nodes/pve/tasks", { userfilter: "!test" })).toEqual([]);
});

test("changing another's password names the missing privilege", async () => {
  const sim = await bare();
  for (const userid of ["ann@pve", "bob@pve"])
    await sim.call("POST", "/access/users", { userid, password: "12345678" });
  const { ticket, CSRFPreventionToken } = await sim.call("POST", "/access/ticket", {
    username: "ann@pve",
    password: "12345678",
  });
  const headers = { Cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}`, CSRFPreventionToken };
  const body = formOf({ userid: "bob@pve", password: "87654321" });
  const { reason } = await rawRequest(sim, "PUT", "/access/password", { headers, body });
  expect(reason).toBe("Permission check failed (/access/realm/pve, Realm.AllocateUser)");
});
