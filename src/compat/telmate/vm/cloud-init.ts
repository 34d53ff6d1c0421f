import { text } from "../../../guest/declare.ts";
import { drivesOf } from "../../../guest/guest.ts";
import type { CloudInit, Desired, Password } from "../../../guest/intent.ts";
import { slotNames } from "../../../pve/formats/keys.ts";
import {
  addressFault,
  cidrFault,
  nameserversFault,
  sshKeysFault,
  volumeFault,
} from "../../../resources/guests/checks.ts";
import type { IntentContext } from "../../../resources/guests/dialect.ts";
import { isZero, sameMeaning } from "../../../schema/meaning.ts";
import { isUnknown, textIfKnown, type Value, type Values, valueAt } from "../../../schema/values.ts";
import { filledOptions, keyTextCodec, optionsCodec, spacedCodec } from "../guest/codecs.ts";
import { type Fields, toggle, word } from "../guest/declare.ts";
import { type Survey, survey } from "../guest/survey.ts";
import { diskFields } from "./disks.ts";

type Check = (value: string) => string | undefined;

function optionsFault(checks: Readonly<Record<string, Check>>, example: string): Check {
  return (value) =>
    filledOptions(value)
      .map(([name, each]) =>
        Object.hasOwn(checks, name)
          ? checks[name]?.(each)
          : `${JSON.stringify(name || each)} is none of ${Object.keys(checks).join(", ")}. Write it as ${example}.`,
      )
      .find(Boolean);
}

const addressesFault = optionsFault(
  { ip: cidrFault(4, ["dhcp"]), gw: addressFault(4), ip6: cidrFault(6, ["dhcp", "auto"]), gw6: addressFault(6) },
  '"ip=192.0.2.10/24,gw=192.0.2.1"',
);

function gatewayFault(value: string): string | undefined {
  const { ip, gw, ip6, gw6 } = Object.fromEntries(filledOptions(value));
  const stray = (gw && !ip?.includes("/")) || (gw6 && !ip6?.includes("/"));
  return stray ? "A gateway goes only with a static address. Give one, or remove the gateway." : undefined;
}

const IPCONFIGS = slotNames("qemu", "ipconfig").slice(0, 16);
const snippet = volumeFault("local:snippets/user.yaml");

export const cloudInitFields: Fields = {
  ciuser: word("The user that cloud-init sets up.", { api: "ciuser" }),
  cipassword: {
    ...text("That user's password, or its hash. It is sent only when it changes.", { sensitive: true }),
    remembered: true,
  },
  sshkeys: word("That user's public keys, one a line.", {
    api: "sshkeys",
    codec: keyTextCodec,
    check: (keys) => sshKeysFault([keys]),
  }),
  nameserver: word("Its DNS servers.", {
    api: "nameserver",
    codec: spacedCodec,
    check: (servers) => nameserversFault([servers]),
  }),
  searchdomain: word("Its DNS search domains.", { api: "searchdomain", codec: spacedCodec }),
  ciupgrade: toggle("Upgrades packages at first boot.", { api: "ciupgrade", default: false, serverDefault: true }),
  cicustom: word("Snippets in place of what Proxmox makes, such as `user=local:snippets/user.yaml`.", {
    api: "cicustom",
    codec: optionsCodec,
    check: optionsFault(
      { user: snippet, network: snippet, meta: snippet, vendor: snippet },
      '"user=local:snippets/user.yaml"',
    ),
  }),
  ...Object.fromEntries(
    IPCONFIGS.map((name, index) => [
      name,
      word(`The addresses of \`net${index}\`, such as \`ip=dhcp\`.`, {
        api: name,
        codec: {
          ...optionsCodec,
          encode: (value) => optionsCodec.encode(value.toLowerCase()),
          normalize: (held) => optionsCodec.normalize?.(held.toLowerCase()) ?? held,
        },
        check: (value) => addressesFault(value.toLowerCase()) ?? gatewayFault(value),
      }),
    ]),
  ),
  cloudinit_cdrom_storage: word(
    "As in 2.9: the storage for the cloud-init drive, which stays in its slot or takes a free one.",
  ),
};

/** The arguments that are useless without a drive, and those that are set on many a VM that has none. */
const NEED_DRIVE = ["cicustom", ...IPCONFIGS];
const SUGGEST_DRIVE = ["ciuser", "cipassword", "sshkeys", "nameserver", "searchdomain"];

const isSet = (value: Value | undefined): boolean => isUnknown(value) || !isZero(value);

/** A state holds the server's mask if Telmate imported it. */
function passwordOf({ cipassword }: Values): Password | undefined {
  const value = typeof cipassword === "string" ? cipassword.replace(/\r?\n$/, "") : cipassword;
  if (!isUnknown(value) && (typeof value !== "string" || /^(?:\*{10})?$/.test(value))) return undefined;
  return { value, revision: value, path: ["cipassword"] };
}

/** 3.0.1-rc1 put the drive of `cloudinit_cdrom_storage` in ide3, so a boot order may name it there. */
function bootedSlot(devices: Survey["devices"], config: Values): string | undefined {
  const named = /\bide3\b/.test(textIfKnown(config, "boot") ?? "");
  return named && !devices.some(({ slot }) => slot === "ide3") ? "ide3" : undefined;
}

function declaredDrive({ devices }: Survey, values: Values, config: Values): CloudInit | undefined {
  const { slot, path } = devices.find(({ media }) => media === "cloudinit") ?? {};
  const storage = path ? textIfKnown(values, ...path, "storage") : textIfKnown(values, "cloudinit_cdrom_storage");
  if (!path && !isSet(values.cloudinit_cdrom_storage)) return undefined;
  return {
    slot: path ? slot : bootedSlot(devices, config),
    storage: storage?.trim() || undefined,
    path: path ?? ["cloudinit_cdrom_storage"],
  };
}

export function cloudInitIntent(
  values: Values,
  { config = values, prior, data, plan }: IntentContext & { plan: Survey },
): Pick<Desired, "cloudInit" | "password"> {
  const password = passwordOf(values);
  const written = (names: readonly string[]) => names.filter((name) => isSet(config[name]) && isSet(values[name]));
  const changed = (name: string): boolean => {
    const [field, before, after] = [cloudInitFields[name], valueAt(prior, name), valueAt(values, name)];
    // An import cannot read the password, so learning it is no change.
    const learnt = name === "cipassword" && data.owned === undefined && !passwordOf(prior ?? {});
    return !!field && !learnt && (isSet(before) || isSet(after)) && !sameMeaning(field, before, after);
  };
  const drives = data.seen ? drivesOf(data.seen).map(([, drive]) => drive) : [];
  const hasDrive = drives.some(({ media }) => media === "cloudinit");
  const [reason] = [
    ...written(NEED_DRIVE),
    ...written(SUGGEST_DRIVE).filter((name) => !prior || hasDrive || data.addedCloudInit || changed(name)),
  ];
  // cloud-init reads only one volume, and an ISO of proxmox_cloud_init_disk is one.
  const seeded = plan.members.some(({ device, value }) => device?.media === "cdrom" && /\/tf-ci-/.test(String(value)));
  const declared = declaredDrive(plan, values, config);
  const drive = declared ?? (reason && !seeded ? { path: [reason] } : undefined);
  // As in Telmate, new keys alone wait for the next boot.
  const restart = [...NEED_DRIVE, ...SUGGEST_DRIVE].some((name) => name !== "sshkeys" && changed(name));
  const format = declared && !hasDrive ? "raw" : undefined;
  if (drive) return { password, cloudInit: { ...drive, format, restart } };
  if (plan.vague.length > 0 && hasDrive) return { password, cloudInit: {} };
  const ours = data.owned !== undefined || !(data.imported || isSet(prior?.clone) || isSet(prior?.clone_id));
  // `cloudinit_cdrom_storage` says only where the drive is. Dropping it, as Telmate 3 demands, is no wish to lose that.
  const had = prior ? survey(diskFields, prior).devices.some(({ media }) => media === "cloudinit") : false;
  const dropped = ours && had;
  return { password, cloudInit: dropped ? null : undefined };
}
