import { decimal, flag, integer, object, text, textList, textMap, textSet } from "../../guest/declare.ts";
import { matching } from "../../objects/matching.ts";
import { slotNames } from "../../pve/formats/keys.ts";
import type { Attributes } from "../../schema/attributes.ts";
import { listCodec } from "../../schema/codecs.ts";
import { withTwin } from "../../schema/write-only.ts";
import { macFault, nameFault, sshKeysFault, volumeFault } from "../guests/checks.ts";
import { environmentCodec, macCodec, presenceCodec, zeroAbsentCodec } from "../guests/codecs.ts";
import {
  addressOptions,
  cardOptions,
  common,
  conduct,
  dnsOptions,
  outputs,
  passwordOptions,
  waitFor,
} from "../guests/native/attributes.ts";
import { device, devices, diskSize, memorySize, word } from "../guests/native/declare.ts";
import { idmapAttribute, mountIdmapAttribute } from "../guests/native/parts/idmap.ts";

const absolute = matching(/^\/./, "an absolute path");

const volumeOptions = {
  storage: word("The storage that it is on. Changing it moves it, for which the container must stop.", {
    option: "storage",
    refersTo: ["{storage}"],
  }),
  size: diskSize("Its size."),
  acl: flag("Turns POSIX ACLs on or off. By default the file system decides.", { option: "acl" }),
  quota: flag("Enables user quotas, in a privileged container.", { option: "quota", serverDefault: false }),
  read_only: flag("Mounts it read-only.", { option: "ro", serverDefault: false }),
  replicate: flag("Includes it in replication.", { option: "replicate", serverDefault: true }),
  shared: flag("Declares that every node has it.", { option: "shared", serverDefault: false }),
  mount_options: textSet("Mount options, such as `noatime`.", {
    option: "mountoptions",
    codec: listCodec(";", "unordered"),
  }),
  idmap: mountIdmapAttribute,
} satisfies Attributes;

const feature = (description: string, option: string): Attributes[string] =>
  flag(description, { option, codec: presenceCodec, serverDefault: false });

export const containerAttributes: Attributes = {
  name: word("Its host name.", { api: "hostname", check: nameFault }),
  ...common,
  image: text(
    "The system archive, or on Proxmox 9 the OCI image, that it is created from: a `proxmox_image`, or a volume of `vztmpl` content.",
    {
      conflicts: ["clone", "restore"],
      check: volumeFault("local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"),
    },
  ),
  unprivileged: flag(
    "Maps its users to unprivileged ones of the host. The default is true. It is used only at creation.",
  ),
  idmap: idmapAttribute,
  ...passwordOptions("The root password, of at least 5 characters. It is used only at creation.", {
    versionOptional: true,
  }),
  ssh_keys: textList("Public keys for root. They are used only at creation.", { check: sshKeysFault }),
  os_type: word(
    "The distribution, by which Proxmox sets up its network; `unmanaged` sets up nothing. If dropped, it stays.",
    { api: "ostype" },
  ),
  architecture: word("Its architecture, such as `arm64`. If dropped, it stays.", {
    api: "arch",
    serverDefault: "amd64",
  }),
  cpu: object("Its share of the processors.", {
    cores: integer("The cores that it may use; 0 is all of the node's.", {
      api: "cores",
      codec: zeroAbsentCodec,
      serverDefault: 0,
      min: 0,
      max: 8192,
    }),
    limit: decimal("The most CPU time that it gets, in cores; 0 is no limit.", {
      api: "cpulimit",
      serverDefault: 0,
      min: 0,
      max: 8192,
    }),
    units: integer("Its weight against other guests.", { api: "cpuunits", min: 1, max: 10_000 }),
  }),
  memory: memorySize("Its memory, such as `1G`.", 16, { api: "memory", serverDefault: "512M" }),
  swap: memorySize("Its swap space.", 0, { api: "swap", serverDefault: "512M" }),
  root_disk: device(
    "Its root file system. A new one's default size is `4G`. If dropped, it stays.",
    { slots: ["rootfs"], media: "disk" },
    volumeOptions,
  ),
  mounts: devices(
    "Mount points by slot. A new one needs `path`, and `size` or `volume`.",
    { slots: slotNames("lxc", "mp"), media: "disk" },
    {
      path: word("Where it appears in the container.", { option: "mp", check: absolute }),
      ...volumeOptions,
      volume: word(
        "An existing volume, or a host directory to bind, which only `root@pam` can set. It is never deleted.",
        {
          option: "volume",
          conflicts: ["storage", "size"],
          check: volumeFault("local-lvm:vm-999999999-data"),
        },
      ),
      backup: flag("Includes it in backups.", { option: "backup", serverDefault: false }),
      keep_attributes: flag(
        "Gives its top directory, at each start, the owner and mode of the directory that it covers. From Proxmox VE 9.2 that is on when an unprivileged container is given an empty `subvol`, which it could not write to otherwise. Set `false` afterwards to choose the owner yourself.",
        {
          option: "keepattrs",
          serverDefault: false,
          since: "9.1",
        },
      ),
    },
  ),
  networks: devices(
    "Network cards by slot.",
    { slots: slotNames("lxc", "net"), initial: (slot) => ({ name: slot.replace("net", "eth"), bridge: "vmbr0" }) },
    {
      name: word("Its name in the container. `net0` is `eth0` by default; if dropped, it stays.", { option: "name" }),
      ...cardOptions,
      mac: text("Its MAC address. If omitted, one is made and then kept.", {
        option: "hwaddr",
        codec: macCodec,
        check: macFault,
      }),
      mtu: integer("Its MTU.", { option: "mtu", min: 64, max: 65535 }),
      host_managed: flag("Has the host set its addresses, for images with no network stack of their own.", {
        option: "host-managed",
        serverDefault: false,
        since: "9.1",
      }),
      ...addressOptions(["dhcp", "manual"]),
    },
  ),
  devices: devices(
    "The host's devices, passed through. Only `root@pam` can set them.",
    { slots: slotNames("lxc", "dev") },
    {
      path: word("The device.", { option: "path", check: matching(/^\/dev\/./, "a path under /dev") }),
      uid: integer("Its owner in the container.", { option: "uid", min: 0 }),
      gid: integer("Its group in the container.", { option: "gid", min: 0 }),
      mode: word("Its access mode.", {
        option: "mode",
        check: matching(/^0[0-7]{3}$/, 'four octal digits, such as "0660"'),
      }),
      deny_write: flag("Forbids writing to it.", { option: "deny-write", serverDefault: false }),
    },
  ),
  features: object(
    "What it may do beyond the usual. Only `root@pam` can change any but `nesting`, or any at all of a privileged container.",
    {
      nesting: feature("Containers inside it, and the parts of systemd that need the same.", "nesting"),
      keyctl: feature("The `keyctl` call, which Docker needs.", "keyctl"),
      fuse: feature("FUSE file systems.", "fuse"),
      mknod: feature("Making device nodes.", "mknod"),
      writable_sys: feature("Mounts `/sys` writable.", "force_rw_sys"),
      mount: textSet("The file system types that it may mount.", {
        option: "mount",
        codec: listCodec(";", "unordered"),
      }),
    },
    { api: "features" },
  ),
  ...dnsOptions,
  console: object("Its consoles.", {
    enabled: flag("Attaches `/dev/console`.", { api: "console", serverDefault: true }),
    mode: text("What the console command opens.", {
      api: "cmode",
      serverDefault: "tty",
      oneOf: ["tty", "console", "shell"],
    }),
    ttys: integer("The number of terminals.", { api: "tty", serverDefault: 2, min: 0, max: 6 }),
  }),
  time_zone: word("A time zone such as `Europe/Vienna`, or `host`.", { api: "timezone" }),
  entrypoint: word("The command that it runs as its init.", {
    api: "entrypoint",
    serverDefault: "/sbin/init",
    since: "9.1",
  }),
  ...withTwin(
    "environment",
    textMap("The init's environment variables.", {
      api: "env",
      codec: environmentCodec,
      since: "9.1",
      checkKey: matching(/^\w+$/, "a variable name"),
      check: (variables) =>
        Object.values(variables).some((value) => /\p{Cc}/u.test(value.replaceAll("\t", "")))
          ? "A value holds a line break or another control character. Remove it."
          : undefined,
    }),
  ),
  debug: flag("Logs its start in detail.", { api: "debug", serverDefault: false }),
  ...conduct,
  wait_for: waitFor(),
  ...outputs,
};

/** The config keys that have no attribute, and why. */
export const KEYS_WITHOUT_ATTRIBUTE: Readonly<Record<string, string>> = {
  lock: "The server's own mark of a running task.",
  unused: "The server's list of detached volumes; attach one with `volume`.",
};
