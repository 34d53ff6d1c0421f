import { text } from "../../../guest/declare.ts";
import { driveAt, type Guest } from "../../../guest/guest.ts";
import { matching } from "../../../objects/matching.ts";
import { addressFault, macFault, sshKeysFault } from "../../../resources/guests/checks.ts";
import { addressCodec, presenceCodec, sshKeyLines } from "../../../resources/guests/codecs.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { textIfKnown, type Values } from "../../../schema/values.ts";
import { keyTextCodec, wordCodec } from "../guest/codecs.ts";
import { amount, type Field, type Fields, toggle, word } from "../guest/declare.ts";

export const volumeOf = (guest: Guest, slot: string): string => driveAt(guest, slot)?.volume ?? "";

export const credentials: Fields = {
  password: text("The root password. Proxmox takes it only at creation, so changing it replaces the container.", {
    api: false,
    sensitive: true,
    replace: true,
    check: (password) => (/^.{1,4}$/.test(password) ? "Proxmox wants at least 5 characters." : undefined),
  }),
  ssh_public_keys: word("Root's public keys, one a line. Changing them replaces the container.", {
    api: false,
    replace: true,
    codec: keyTextCodec,
    check: (keys) => sshKeysFault([keys]),
  }),
};

export function credentialsOf(values: Values): { password?: string; sshKeys?: string } {
  return {
    password: textIfKnown(values, "password")?.replace(/\r?\n$/, "") || undefined,
    sshKeys: sshKeyLines([textIfKnown(values, "ssh_public_keys") ?? ""]).join("\n") || undefined,
  };
}

export function warnOfCredentialsOnClone(config: Values, report: Reporter): void {
  for (const name of Object.keys(credentials).filter((each) => config[each])) {
    report.warn(
      `${name} has no effect on a clone`,
      "Proxmox takes it only beside an archive. A clone has what its source has.",
      [name],
    );
  }
}

/** A flag that is off by being absent, since even writing 0 may take root's own login. */
export const feature = (description: string, option: string): Field =>
  toggle(description, { option, default: false, codec: presenceCodec });

export const mountOption = (name: string): Field =>
  toggle(`Mounts it with \`${name}\`.`, { option: "mountoptions", token: true, codec: wordCodec(name) });

export const storage = word("Its storage. Changing it moves it, for which the container must stop.", {
  option: "storage",
});

export const mountPath = word("Where it appears in the container.", {
  option: "mp",
  required: true,
  check: matching(/^\/./, "an absolute path"),
});

export const quota = toggle("Enables user quotas, in a privileged container.", {
  option: "quota",
  codec: presenceCodec,
});

export const card = {
  name: word("Its name in the container.", { option: "name", required: true }),
  bridge: word("Its bridge.", { option: "bridge" }),
  mac: word("Its MAC address. If omitted, one is made and then kept.", {
    option: "hwaddr",
    computed: true,
    sticky: true,
    check: macFault,
  }),
  mtu: amount("Its MTU.", { option: "mtu", max: 65535 }),
  gateway4: word("Its IPv4 gateway.", { option: "gw", codec: addressCodec, check: addressFault(4) }),
  gateway6: word("Its IPv6 gateway.", { option: "gw6", codec: addressCodec, check: addressFault(6) }),
} satisfies Fields;
