import type { ClusterDescription, StorageDescription } from "./description.ts";

const local: StorageDescription = {
  id: "local",
  type: "dir",
  content: "iso,vztmpl,import,snippets,backup",
  options: { path: "/var/lib/vz", "prune-backups": "keep-all=1" },
  files: [
    { name: "iso/tiny.iso", size: 358_400 },
    { name: "import/tiny.qcow2", size: 196_616, diskSize: "64M" },
    { name: "vztmpl/tiny.tar.gz", size: 1_067_443 },
    { name: "snippets/user.yaml", text: "#cloud-config\nhostname: from-snippet\n" },
    { name: "snippets/hook.sh", text: "#!/bin/sh\nexit 0\n" },
  ],
};

const shared1: StorageDescription = {
  id: "shared1",
  type: "dir",
  content: "images,rootdir,iso,vztmpl,import,snippets",
  shared: true,
  options: { path: "/mnt/shared1" },
};

/** The cluster on which the recordings were made. */
const bare: ClusterDescription = {
  nodes: [{ name: "pve", cpus: 2, memory: 25_273_532_416 }],
  urls: [
    { url: "http://127.0.0.1:8080/hello.iso", text: "hello\n" },
    { url: "http://127.0.0.1:8080/hello.iso.gz", text: "hello\n", gzip: true },
    { url: "http://127.0.0.1:8080/tiny.qcow2", size: 196_616, diskSize: "64M" },
    { url: "http://127.0.0.1:8080/*", status: 404 },
  ],
  storages: [
    local,
    { id: "local-lvm", type: "dir", content: "images,rootdir", options: { path: "/mnt/local-lvm" } },
    shared1,
  ],
};

const lab: ClusterDescription = {
  name: "lab",
  nodes: ["pve", "pve2", "pve3"].map((name) => ({ name, nics: ["eth0", "eth1", "eth2"] })),
  storages: [
    local,
    { id: "local-lvm", type: "lvmthin", content: "images,rootdir", options: { vgname: "pve", thinpool: "data" } },
    shared1,
  ],
  guests: [
    {
      vmid: 9000,
      template: true,
      config: {
        name: "debian",
        ostype: "l26",
        agent: "1",
        cores: 1,
        memory: 1024,
        scsihw: "virtio-scsi-single",
        scsi0: "shared1:3,format=qcow2",
        ide2: "shared1:cloudinit",
        net0: "virtio,bridge=vmbr0",
        serial0: "socket",
        boot: "order=scsi0",
      },
    },
  ],
};

export const PRESETS = { bare, lab };
