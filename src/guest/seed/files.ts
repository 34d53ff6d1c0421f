import { encrypt } from "unixcrypt";
import { stringify } from "yaml";
import { multipart, singlePart } from "../../pve/cidata/mime.ts";
import type { Guest } from "../guest.ts";
import type { Seed } from "../intent.ts";
import { type Settings, settingsOf } from "./seed.ts";

export { yamlFault } from "../../pve/cidata/yaml/check.ts";

/** cloud-init reads YAML 1.1, in which an unquoted MAC address can be a number and `no` a boolean. */
const toYaml = (value: unknown): string => stringify(value, { version: "1.1", lineWidth: 0 });

/**
 * The files of a NoCloud volume. The user's data reaches cloud-init as it was written. Our own settings travel as vendor data, which
 * cloud-init merges below user data, so that the user's word wins.
 */
export function seedFiles(guest: Guest, seed: Seed, instanceId: string, password?: string): Record<string, string> {
  const settings = settingsOf(guest);
  const secret =
    password === undefined || /^w/.test(guest.config.ostype ?? "") ? password : hashed(password, instanceId);
  const ours = `#cloud-config\n${toYaml(cloudConfig(settings, secret))}`;
  const network = seed.networkConfig ?? (settings.cards.length > 0 ? toYaml(networkConfig(settings)) : undefined);
  const boundary = `drover-${instanceId}`;
  return {
    "meta-data": toYaml({ "instance-id": `drover-${instanceId}`, "local-hostname": settings.name }),
    "user-data": singlePart(seed.userData ?? "#cloud-config\n{}\n", boundary),
    "vendor-data": seed.vendorData === undefined ? ours : multipart([ours, seed.vendorData], boundary),
    ...(network === undefined ? {} : { "network-config": network }),
  };
}

function hashed(password: string, salt: string): string {
  return /^\$(?:[156y]|2[aby])(\$.+){2}/.test(password) ? password : encrypt(password, `$6$${salt}`);
}

function cloudConfig({ name, user, keys, upgrade, domains }: Settings, password?: string): object {
  const [hostname] = name.split(".");
  return {
    hostname,
    fqdn: name.includes(".") || domains.length === 0 ? name : `${name}.${domains[0]}`,
    manage_etc_hosts: true,
    user: user === undefined ? undefined : { name: user },
    disable_root: user === "root" ? false : undefined,
    password,
    chpasswd: password === undefined ? undefined : { expire: false },
    ssh_authorized_keys: keys.length > 0 ? keys : undefined,
    package_upgrade: upgrade || undefined,
  };
}

function networkConfig({ cards, nameservers, domains }: Settings): object {
  const subnet = (address: string | undefined, gateway: string | undefined, family: 4 | 6): object[] => {
    if (address === undefined) return [];
    if (address === "dhcp") return [{ type: `dhcp${family}` }];
    return [
      address === "auto" ? { type: "ipv6_slaac" } : { type: family === 4 ? "static" : "static6", address, gateway },
    ];
  };
  const physical = cards.map(({ slot, mac, addressing: { ip, gw, ip6, gw6 } }) => ({
    type: "physical",
    name: slot.replace("net", "eth"),
    mac_address: mac.toLowerCase(),
    subnets: [...subnet(ip, gw, 4), ...subnet(ip6, gw6, 6)],
  }));
  const dns =
    nameservers.length + domains.length > 0 ? [{ type: "nameserver", address: nameservers, search: domains }] : [];
  return { version: 1, config: [...physical, ...dns] };
}
