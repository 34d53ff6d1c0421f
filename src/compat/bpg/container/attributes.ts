import { flag, integer, text, textList, textMap } from "../../../guest/declare.ts";
import { matching } from "../../../objects/matching.ts";
import { slotNames } from "../../../pve/formats/keys.ts";
import { nameFault, sshKeysFault, volumeFault } from "../../../resources/guests/checks.ts";
import { environmentCodec } from "../../../resources/guests/codecs.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute, Attributes } from "../../../schema/attributes.ts";
import { listCodec } from "../../../schema/codecs.ts";
import {
  fixed,
  isUnset,
  itemsOf,
  keysOf,
  type Layout,
  leaf,
  packed,
  packedSlots,
  section,
  single,
} from "../blocks/declare.ts";
import { cardLayout } from "../cards.ts";
import { offIsNone, unlessEmpty, usually } from "../codecs.ts";
import {
  card,
  clone,
  common,
  cpuShares,
  dns,
  ipConfig,
  onBoot,
  pool,
  protection,
  seconds,
  waitedFamilies,
} from "../common.ts";
import { volumes } from "./volumes.ts";

const feature = (description: string, option: string): Attribute =>
  flag(description, { option, default: false, ...offIsNone });

/** A container keeps its addresses on its cards. A clone's cards may be inherited. */
const addressing: Layout = {
  found: (guest) => keysOf(guest, "net"),
  slots: (pairs, around) => {
    const cards = itemsOf(around.root.network_interface);
    const inherited = cards.length === 0 && (around.guest !== undefined || !isUnset(around.root.clone));
    const slots = packedSlots("net", inherited ? pairs.length : cards.length, around);
    const exists = (slot: string): boolean => !inherited || !around.guest || slot in around.guest.config;
    return pairs.map((_, index) =>
      cards[index]?.enabled !== false && exists(slots[index] ?? "") ? slots[index] : undefined,
    );
  },
};

export const attributes: Attributes = {
  ...common,
  clone: clone(),
  pool_id: pool("silent"),
  start_on_boot: onBoot(),
  protection: leaf(protection, { always: true }),
  unprivileged: flag("Maps its root to an ordinary user of the host. Changing it replaces the container.", {
    api: "unprivileged",
    ...usually(false),
  }),
  environment_variables: textMap("The environment of its first process.", {
    api: "env",
    codec: environmentCodec,
    since: "9.1",
  }),
  operating_system: single(
    "The system inside.",
    {},
    {
      template_file_id: text("The archive that it is made from. Changing it replaces the container.", {
        required: true,
        check: unlessEmpty(volumeFault("local:vztmpl/debian.tar.zst")),
      }),
      type: word("Its kind, such as `debian`. Proxmox sets nothing up inside an `unmanaged` one.", {
        api: "ostype",
        default: "unmanaged",
      }),
    },
  ),
  console: single(
    "Its console.",
    { implied: "created" },
    {
      enabled: flag("Whether it has /dev/console.", { api: "console", ...usually(true) }),
      type: text("What the console connects to.", {
        api: "cmode",
        ...usually("tty"),
        oneOf: ["tty", "console", "shell"],
      }),
      tty_count: integer("Its number of terminals.", { api: "tty", ...usually(2), min: 0, max: 6 }),
    },
  ),
  cpu: single(
    "Its processors.",
    { implied: "created" },
    {
      cores: integer("How many it sees.", { api: "cores", ...usually(1), min: 1 }),
      architecture: text("The architecture of its programs.", {
        api: "arch",
        ...usually("amd64"),
        oneOf: ["amd64", "i386", "arm64", "armhf", "riscv32", "riscv64"],
      }),
      ...cpuShares,
    },
  ),
  memory: single(
    "Its memory.",
    { implied: "created" },
    {
      dedicated: integer("How much it may use, in MiB.", { api: "memory", ...usually(512), min: 16 }),
      swap: integer("How much swap it may use, in MiB.", { api: "swap", ...usually(0), min: 0 }),
    },
  ),
  features: single(
    "What it may do beyond the usual. All but `nesting` need root@pam.",
    { ...fixed("features"), implied: "created" },
    {
      nesting: feature("Lets it run containers and a modern systemd.", "nesting"),
      keyctl: feature("Lets it use the kernel's key ring.", "keyctl"),
      fuse: feature("Lets it mount FUSE file systems.", "fuse"),
      mknod: feature("Lets it make device nodes.", "mknod"),
      mount: textList("The file systems that it may mount, such as `nfs`.", {
        option: "mount",
        codec: listCodec(";", "unordered"),
      }),
    },
  ),
  ...volumes,
  network_interface: section(
    "A network card.",
    { ...packed("net"), ...cardLayout("hwaddr"), exclusive: slotNames("lxc", "net") },
    {
      name: word("Its name inside the container, such as `eth0`.", { option: "name", required: true }),
      ...card("hwaddr"),
      firewall: feature("Puts it behind the guest's firewall.", "firewall"),
      host_managed: flag("Lets the host set up its addresses, for an image that cannot.", {
        option: "host-managed",
        default: false,
        since: "9.1",
        ...offIsNone,
      }),
      enabled: flag("False leaves its slot empty.", { default: true }),
    },
    { maxItems: 10 },
  ),
  device_passthrough: section(
    "A device node of the host. Only root@pam may set it.",
    { ...packed("dev"), device: {} },
    {
      path: word("Its path.", { option: "path", required: true, check: matching(/^\/dev\//, "a path under /dev/") }),
      mode: word("Its permissions, in octal.", {
        option: "mode",
        ...usually("0660"),
        check: matching(/^0[0-7]{3}$/, 'four octal digits, such as "0660"'),
      }),
      uid: integer("Its owner.", { option: "uid", serverDefault: 0, min: 0 }),
      gid: integer("Its group.", { option: "gid", serverDefault: 0, min: 0 }),
      deny_write: feature("Makes it read-only.", "deny-write"),
    },
    { maxItems: 128 },
  ),
  idmap: section(
    "A range of user or group IDs, and the host's IDs for it. Writing it needs SSH.",
    {},
    {
      type: text("Which kind of ID.", { required: true, oneOf: ["uid", "gid"] }),
      container_id: integer("The first ID inside the container.", { required: true, min: 0 }),
      host_id: integer("The first ID on the host.", { required: true, min: 0 }),
      size: integer("How many IDs.", { required: true, min: 1 }),
    },
  ),
  initialization: single(
    "What Proxmox sets up inside it.",
    {},
    {
      hostname: leaf(word("Its host name.", { api: "hostname", default: "", check: unlessEmpty(nameFault) }), {
        sticky: "silent",
      }),
      entrypoint: word("The command that runs as its first process.", { api: "entrypoint", default: "", since: "9.1" }),
      dns: dns("Write servers instead."),
      ip_config: ipConfig(addressing, 10),
      user_account: single(
        "Root's credentials. Proxmox takes them only beside an archive, at creation.",
        {},
        {
          password: text("The password.", {
            default: "",
            sensitive: true,
            check: (password) => (password && password.length < 5 ? "Proxmox wants at least 5 characters." : undefined),
          }),
          keys: textList("The public SSH keys.", { check: sshKeysFault, sparse: true }),
        },
      ),
    },
  ),
  wait_for_ip: single(
    "The addresses to wait for after a start; those that its cards ask for by default.",
    {},
    waitedFamilies,
  ),
  timeout_create: seconds("Seconds allowed for creating it.", 1800),
  timeout_clone: seconds("Seconds allowed for creating it as a clone.", 1800),
  timeout_update: seconds("Seconds allowed for an update.", 1800),
  timeout_delete: seconds("Seconds that it may take to shut down, before it is stopped.", 60),
  timeout_start: seconds(
    "Does nothing.",
    300,
    "It does nothing. The start counts towards timeout_create, timeout_clone or timeout_update.",
  ),
  ipv4: textMap("The first IPv4 address of each interface, by name.", { output: true }),
  ipv6: textMap("The same, for IPv6.", { output: true }),
};
