import { stringify } from "yaml";
import { multipart, singlePart } from "../../pve/cidata/mime.ts";
import type { SeedContents, Settings } from "./seed.ts";

/** cloud-init reads YAML 1.1, in which an unquoted MAC address can be a number and `no` a boolean. */
const toYaml = (value: unknown): string => stringify(value, { version: "1.1", lineWidth: 0 });

/**
 * The files of a NoCloud volume. The user's data reaches cloud-init as it was written. Our own settings travel as vendor data, which
 * cloud-init merges below user data, so that the user's word wins.
 */
export function noCloudFiles({ settings, seed, password, instanceId }: SeedContents): Record<string, string> {
  const { name, keys, cards } = settings;
  const ours = `#cloud-config\n${toYaml(cloudConfig(settings, password))}`;
  const network = seed.networkConfig ?? (cards.length > 0 ? toYaml(networkConfig(settings)) : undefined);
  // Keys in the metadata are added to those in the user data, which would replace any in the vendor data.
  const metadata = {
    "instance-id": instanceId,
    "local-hostname": name,
    "public-keys": keys.length > 0 ? keys : undefined,
  };
  return {
    "meta-data": toYaml(metadata),
    "user-data": singlePart(seed.userData ?? "#cloud-config\n{}\n", instanceId),
    "vendor-data": seed.vendorData === undefined ? ours : multipart([ours, seed.vendorData], instanceId),
    ...(network === undefined ? {} : { "network-config": network }),
  };
}

function cloudConfig({ name, user, upgrade, domains }: Settings, password?: string): object {
  const [hostname] = name.split(".");
  return {
    hostname,
    fqdn: name.includes(".") || domains.length === 0 ? name : `${name}.${domains[0]}`,
    manage_etc_hosts: true,
    user: user === undefined ? undefined : { name: user },
    disable_root: user === "root" ? false : undefined,
    password,
    chpasswd: password === undefined ? undefined : { expire: false },
    package_upgrade: upgrade || undefined,
  };
}

function networkConfig(settings: Settings): object {
  const { nameservers, domains } = settings.resolver ?? settings;
  const subnet = (address: string | undefined, gateway: string | undefined, family: 4 | 6): object[] => {
    if (address === undefined) return [];
    if (address === "dhcp") return [{ type: `dhcp${family}` }];
    return [
      address === "auto" ? { type: "ipv6_slaac" } : { type: family === 4 ? "static" : "static6", address, gateway },
    ];
  };
  const physical = settings.cards.map(({ slot, mac, addressing: { ip, gw, ip6, gw6 } }) => ({
    type: "physical",
    name: slot.replace("net", "eth"),
    mac_address: mac.toLowerCase(),
    subnets: [...subnet(ip, gw, 4), ...subnet(ip6, gw6, 6)],
  }));
  const dns =
    nameservers.length + domains.length > 0 ? [{ type: "nameserver", address: nameservers, search: domains }] : [];
  return { version: 1, config: [...physical, ...dns] };
}
