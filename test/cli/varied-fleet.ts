import fc from "fast-check";
import type { ClusterDescription } from "../../src/simulator/index.ts";

type Guest = NonNullable<ClusterDescription["guests"]>[number];
type Choices = Record<string, readonly (string | number)[]>;

/** Texts that would do something, or break something, if they were taken for code. */
export const HOSTILE = [
  '${file("secret")} and %{ if true }x%{ endif }',
  'say "hi" \\ back\\n "} resource "x" "y" {',
  "# Notes\n\n  indented\n\ttabbed\nEOT\n*/ `${tick}`",
  "$${a} %%{b} $$${c} $%{d} %${e} $ % $$ %% $",
  "日本語 עברית Ελληνικά 🐑 \u202egnp.exe",
  "cafe\u0301 \u001b[31m \u2028 end",
];

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJdD7y3aLq454yWBdwLWbieU1ebz9/cu7/QEXn9OIeZJ ame\u0301lie ${home}";

const BOTH: Choices = {
  description: HOSTILE,
  tags: ["web", "db;prod", "web;prod;eu-1"],
  pool: ["blue", "blue/edge", "red.team"],
  onboot: [0, 1],
  protection: [1],
  startup: ["order=2,up=30", "order=1"],
  cores: [1, 2, 8],
  memory: [512, 1536, 4096],
  cpulimit: [0, 1.5],
  cpuunits: [100, 512],
  nameserver: ["192.0.2.53", "192.0.2.53 192.0.2.54"],
  searchdomain: ["example.test"],
  hookscript: ["local:snippets/hook.sh"],
};

const VM: Choices = {
  ...BOTH,
  name: ["web", "Web", "db.example.test", "7seas", "for", "vm-{vmid}", "app-{vmid}"],
  sockets: [1, 2],
  cpu: ["host", "x86-64-v2-AES,flags=+aes;-pcid", "cputype=kvm64,hidden=1"],
  balloon: [0, 256],
  numa: [0, 1],
  ostype: ["l26", "win11", "other"],
  bios: ["ovmf", "seabios"],
  machine: ["q35", "q35,viommu=virtio"],
  agent: [1, 0, "enabled=1,fstrim_cloned_disks=1"],
  scsihw: ["virtio-scsi-single", "lsi"],
  scsi0: ["local-lvm:8", "local-lvm:32,discard=on,ssd=1,iothread=1", "shared1:4,format=qcow2,cache=writeback"],
  virtio1: ["shared1:0.5,backup=0,mbps_rd=10.5", "local-lvm:1,serial=a%2Cb"],
  sata3: ["local-lvm:2,replicate=0"],
  ide0: ["none,media=cdrom", "local:iso/tiny.iso,media=cdrom", "cdrom,media=cdrom"],
  ide2: ["local-lvm:cloudinit"],
  efidisk0: ["local-lvm:1,efitype=4m,pre-enrolled-keys=1", "shared1:1,format=qcow2"],
  tpmstate0: ["local-lvm:1,version=v2.0"],
  net0: ["virtio,bridge=vmbr0", "e1000,bridge=vmbr1,tag=20,firewall=1"],
  net3: ["virtio,bridge=vmbr0,mtu=1,queues=2,link_down=1,rate=12.5,trunks=2;10-20", "vmxnet3"],
  ipconfig0: ["ip=dhcp", "ip=192.0.2.10/24,gw=192.0.2.1,ip6=auto"],
  ciuser: ["ops"],
  cipassword: ["marker-secret"],
  ciupgrade: [0],
  cicustom: ["user=local:snippets/user.yaml"],
  sshkeys: [encodeURIComponent(`${KEY}\n`)],
  serial0: ["socket"],
  vga: ["serial0", "qxl,memory=32"],
  usb0: ["spice", "host=1234:5678,usb3=1"],
  rng0: ["source=/dev/urandom"],
  audio0: ["device=ich9-intel-hda,driver=spice"],
  watchdog: ["model=i6300esb,action=reset"],
  hotplug: ["0", "1", "disk,network"],
  tablet: [0],
  keyboard: ["de"],
  localtime: [1],
  boot: ["cdn"],
  args: ["-fw_cfg name=opt/a,string='${x}'"],
};

const CONTAINER: Choices = {
  ...BOTH,
  hostname: ["web", "dns.example.test", "ct-{vmid}"],
  unprivileged: [0, 1],
  swap: [0, 512, 1024],
  features: ["nesting=1", "nesting=1,fuse=1"],
  mp0: ["local-lvm:2,mp=/srv,backup=1", "/mnt/host,mp=/data,ro=1"],
  net0: ["name=eth0,bridge=vmbr0,ip=dhcp", "name=lan,bridge=vmbr1,ip=192.0.2.20/24,gw=192.0.2.1,tag=7,firewall=1"],
  net2: ["name=eth2,bridge=vmbr0,ip6=auto,mtu=1400"],
  timezone: ["host", "Europe/Vienna"],
  tty: [1, 2],
  console: [0],
  cmode: ["shell"],
};

function guests(first: number, count: number, type: "qemu" | "lxc", choices: Choices, always = {}): Guest[] {
  const maybe = Object.entries(choices).map(([key, values]) => [key, fc.constantFrom(...values)]);
  const configs = fc.sample(fc.record(Object.fromEntries(maybe), { requiredKeys: [] }), {
    seed: first,
    numRuns: count,
  });
  return configs.map((config, index) => ({
    vmid: first + index,
    type,
    node: ["pve", "pve2", "pve3"][index % 3],
    config: { ...always, ...config },
    template: index % 25 === 24,
    running: index % 5 === 0,
  }));
}

/** With the lab's template: 140 VMs and 60 containers, no two alike, and three pools. */
export const VARIED_FLEET: ClusterDescription = {
  extends: "lab",
  setup: ["blue", "blue/edge", "red.team"].map((poolid, index) => ({
    method: "POST",
    path: "/pools",
    params: { poolid, comment: [HOSTILE[0], "", "cafe\u0301"][index] ?? "" },
  })),
  guests: [
    ...guests(100, 139, "qemu", VM),
    ...guests(500, 60, "lxc", CONTAINER, { ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:4" }),
  ],
};
