import { flag, text, textList } from "../../../guest/declare.ts";
import { drivesOf, type Guest } from "../../../guest/guest.ts";
import type { CloudInit, Desired } from "../../../guest/intent.ts";
import { type Wish, wishedText } from "../../../guest/wishes.ts";
import { printProperties } from "../../../pve/formats/property-string.ts";
import { sshKeysFault, volumeFault } from "../../../resources/guests/checks.ts";
import { sshKeysCodec } from "../../../resources/guests/codecs.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute } from "../../../schema/attributes.ts";
import { isUnknown, textIfKnown, type Values, valueAt } from "../../../schema/values.ts";
import { blockOf, fixed, indexed, inherited, isUnset, type Layout, leaf, single } from "../blocks/declare.ts";
import { lowerCaseCodec, unlessEmpty } from "../codecs.ts";
import { dns, ipConfig } from "../common.ts";
import { FORMATS, mediumSlotFault } from "./drives.ts";

/** Stands among the keys for the cloud-init drive, whose slot is the reconciler's to find. */
export const DRIVE = "cloudinit";

/** What the server shows for a password, and so what bpg's states hold. */
const MASK = "**********";

const PASSWORD = ["initialization", 0, "user_account", 0, "password"] as const;

function snippet(what: string): Attribute {
  return word(`A snippet that replaces the ${what} data.`, {
    api: "cicustom",
    option: what,
    computed: true,
    check: unlessEmpty(volumeFault("local:snippets/user.yaml")),
  });
}

const layout: Layout = {
  ...fixed(DRIVE),
  device: {},
  reread: ({ item, before }, { config }) => {
    const account = blockOf(item, "user_account");
    if (!("cipassword" in config))
      return account?.password ? { ...item, user_account: [{ ...account, password: "" }] } : item;
    return before ? item : { ...item, user_account: [{ ...account, password: MASK }] };
  },
};

export const initialization = single(
  "Cloud-init settings, and the drive that carries them. An edit restarts the VM, as `reboot_after_update` allows.",
  layout,
  {
    datastore_id: word("The storage of the drive.", { option: "storage", default: "local-lvm" }),
    interface: leaf(
      text("The drive's slot. By default it stays where it is, or takes `ide2` or another that is free.", {
        option: "slot",
        default: "",
        codec: lowerCaseCodec,
        check: unlessEmpty(mediumSlotFault),
      }),
      { sticky: "shown" },
    ),
    file_format: text("The drive's format.", { option: "format", computed: true, oneOf: FORMATS }),
    type: text("The layout of the data.", {
      api: "citype",
      computed: true,
      oneOf: ["", "nocloud", "configdrive2", "opennebula"],
    }),
    upgrade: flag("Upgrades the guest's packages at its first boot.", {
      api: "ciupgrade",
      computed: true,
      serverDefault: true,
    }),
    user_data_file_id: snippet("user"),
    vendor_data_file_id: snippet("vendor"),
    network_data_file_id: snippet("network"),
    meta_data_file_id: snippet("meta"),
    dns: dns("Write servers instead."),
    ip_config: ipConfig(indexed("ipconfig"), 32),
    user_account: single(
      "The account that cloud-init sets up.",
      { implied: "created" },
      {
        username: inherited(word("Its name; the image's own by default.", { api: "ciuser" })),
        password: text("Its password.", { default: "", sensitive: true }),
        keys: inherited(
          textList("Its public SSH keys.", { api: "sshkeys", codec: sshKeysCodec, check: sshKeysFault, sparse: true }),
        ),
      },
    ),
  },
);

export function describeDrive(guest: Guest): Record<string, string> {
  const [slot, drive] = drivesOf(guest).find(([, { media }]) => media === "cloudinit") ?? [];
  return slot && drive
    ? { [DRIVE]: printProperties({ slot, storage: drive.storage ?? "none", format: drive.format ?? "raw" }) }
    : {};
}

/** `removed` says that the drive was the configuration's, and no longer is. */
export function cloudInitOf(
  wish: Wish | undefined,
  values: Values,
  removed: boolean,
): Pick<Desired, "cloudInit" | "password"> {
  if (!wish) return { cloudInit: removed ? null : undefined };
  const [slot, storage, format] = ["slot", "storage", "format"].map((option) => wishedText(wish, option));
  const cloudInit: CloudInit = { slot, storage, format, restart: true, path: ["initialization"] };
  const written = valueAt(values, ...PASSWORD);
  if (isUnset(written) || written === MASK) return { cloudInit };
  const value = isUnknown(written) ? written : (textIfKnown(written) ?? "").replace(/\r?\n$/, "");
  return { cloudInit, password: { value, revision: value, path: PASSWORD } };
}
