import type { SeedContents, Settings } from "./seed.ts";

/** The files of an OpenStack config drive, which Cloudbase-Init reads unasked. It has no vendor data. */
export function configDriveFiles({ settings, seed, password, instanceId }: SeedContents): Record<string, string> {
  const { name, user, keys, cards } = settings;
  const metadata = {
    uuid: instanceId,
    hostname: name,
    admin_pass: password,
    meta: { admin_username: user },
    public_keys: Object.fromEntries(keys.map((key, index) => [`key-${index}`, key])),
    network_config: seed.networkConfig === undefined ? undefined : { content_path: "/content/0000" },
  };
  const files: Record<string, string> = { "openstack/latest/meta_data.json": JSON.stringify(metadata) };
  if (seed.userData !== undefined) files["openstack/latest/user_data"] = seed.userData;
  if (seed.networkConfig !== undefined) files["openstack/content/0000"] = seed.networkConfig;
  else if (cards.length > 0) files["openstack/latest/network_data.json"] = JSON.stringify(networkData(settings));
  return files;
}

function networkData(settings: Settings): object {
  const services = (settings.resolver ?? settings).nameservers.map((address) => ({ type: "dns", address }));
  const network = (link: string, family: 4 | 6, address?: string, gateway?: string): object[] => {
    if (address === undefined) return [];
    const id = `${link}-ipv${family}`;
    if (!address.includes("/")) return [{ id, link, type: `ipv${family}_${address === "auto" ? "slaac" : "dhcp"}` }];
    const everywhere = family === 4 ? "0.0.0.0" : "::";
    const routes = gateway ? [{ network: everywhere, netmask: everywhere, gateway }] : [];
    return [{ id, link, type: `ipv${family}`, ip_address: address, routes, services }];
  };
  const cards = settings.cards.map((card) => ({ ...card, id: card.slot.replace("net", "eth") }));
  return {
    links: cards.map(({ id, mac }) => ({ id, type: "phy", ethernet_mac_address: mac.toLowerCase() })),
    networks: cards.flatMap(({ id, addressing: { ip, gw, ip6, gw6 } }) => [
      ...network(id, 4, ip, gw),
      ...network(id, 6, ip6, gw6),
    ]),
    services,
  };
}
