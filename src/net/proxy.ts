import { BlockList, isIP } from "node:net";
import type { Endpoint } from "./endpoint.ts";

export function parseProxy(text: string): URL | undefined {
  const spelled = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(spelled) ? new URL(spelled) : undefined;
  // A password with a bare "/", "?" or "#" would make its first part the proxy's port, which messages show.
  if (url && (url.pathname + url.search + url.hash).includes("@")) return undefined;
  return url?.hostname && /^(https?|socks5h?):$/.test(url.protocol) ? url : undefined;
}

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose. Loopback never has one. */
export function proxyFromEnvironment(
  { secure, host, port }: Pick<Endpoint, "secure" | "host" | "port">,
  env: Readonly<Record<string, string | undefined>>,
): URL | undefined {
  const read = (name: string): string => (env[name] || env[name.toLowerCase()] || "").trim();
  const proxy = read(secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (!proxy) return undefined;
  const exempt = [
    "localhost",
    "127.0.0.0/8",
    "::1",
    ...read("NO_PROXY")
      .toLowerCase()
      .split(/[,\s]+/),
  ];
  return exempt.some((entry) => covers(entry, host, port)) ? undefined : parseProxy(proxy);
}

function covers(entry: string, host: string, port: number): boolean {
  const [, network = "", bits] = /^(.*)\/(\d+)$/.exec(entry) ?? [];
  const version = isIP(network);
  if (version !== 0) {
    if (isIP(host) !== version || Number(bits) > (version === 4 ? 32 : 128)) return false;
    const [subnet, family] = [new BlockList(), version === 4 ? "ipv4" : "ipv6"] as const;
    subnet.addSubnet(network, Number(bits), family);
    return subnet.check(host, family);
  }
  const name = entry.replace(/^\*?\./, "");
  return entry === "*" || [host, `${host}:${port}`].some((each) => each === name || each.endsWith(`.${name}`));
}
