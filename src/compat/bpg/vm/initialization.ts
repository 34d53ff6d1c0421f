import { flag, text, textList } from "../../../guest/declare.ts";
import { drivesOf, type Guest } from "../../../guest/guest.ts";
import type { CloudInit, Desired } from "../../../guest/intent.ts";
import { type Wish, wishedText } from "../../../guest/wishes.ts";
import { printProperties } from "../../../pve/formats/property-string.ts";
import { sshKeysFault, volumeFault } from "../../../resources/guests/checks.ts";
import { sshKeysCodec } from "../../../resources/guests/codecs.ts";
import type { Forecast } from "../../../resources/guests/dialect.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute } from "../../../schema/attributes.ts";
import { isKnown, isUnknown, textIfKnown, UNKNOWN, type Values, valueAt, withValue } from "../../../schema/values.ts";
import { blockOf, fixed, indexed, inherited, isUnset, type Layout, leaf, single } from "../blocks/declare.ts";
import { lowerCaseCodec, unlessEmpty } from "../codecs.ts";
import { dns, ipConfig } from "../common.ts";
import { FORMATS, mediumSlotFault } from "./drives.ts";

/** Stands among the keys for the cloud-init drive, whose slot is the reconciler's to find. */
export const DRIVE = "cloudinit";

/** What the server shows for a password, and what the state holds in its place, as bpg's does. */
const MASK = "**********";

export const PASSWORD = ["initialization", 0, "user_account", 0, "password"] as const;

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
    // A password that was planned as unknown has just been set.
    const masked = !before || account?.password === null;
    return masked ? { ...item, user_account: [{ ...account, password: MASK }] } : item;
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
        password: text("Its password. The state holds a mask in its place.", { default: "", sensitive: true }),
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
  if (isUnset(written)) return { cloudInit };
  if (written === MASK) return { cloudInit, password: { value: MASK, revision: MASK, path: PASSWORD, masked: true } };
  const value = isUnknown(written) ? written : (textIfKnown(written) ?? "").replace(/\r?\n$/, "");
  return { cloudInit, password: { value, revision: value, path: PASSWORD } };
}

/** The plan with the password as the state will hold it. One that an earlier Drover stored stays until the next update. */
export function withMask(planned: Values, prior: Values | null): Values {
  const [password, before] = [valueAt(planned, ...PASSWORD), valueAt(prior, ...PASSWORD)];
  if (isUnset(password) || !isKnown(password)) return planned;
  return withValue(planned, PASSWORD, isUnset(before) ? MASK : before);
}

/** One mask is like another, so a new password shows as unknown. The update leaves a mask there. */
export function withPlannedPassword(planned: Values, { intent, difference, acts }: Forecast): Values {
  const password = valueAt(planned, ...PASSWORD);
  if (!intent.desired.password || isUnset(password) || isUnknown(password) || !acts) return planned;
  return withValue(planned, PASSWORD, difference.keys.includes("cipassword") ? UNKNOWN : MASK);
}
