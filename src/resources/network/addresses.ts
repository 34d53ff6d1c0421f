/** Options for fields that hold IP addresses, which mean the same however they are spelled. */
import { isIP } from "node:net";
import type { Codec } from "../../schema/attributes.ts";

type AddressFamily = 4 | 6;

const EXAMPLES = { 4: ["192.0.2.1", "192.0.2.1/24"], 6: ["2001:db8::1", "2001:db8::1/64"] };

/** One spelling for an address, with any prefix length. `net.SocketAddress` would not do, since Bun's keeps the spelling. */
export function canonical(text: string): string {
  const [host = "", ...bits] = text.trim().split("/");
  const spelled = isIP(host) === 6 ? new URL(`http://[${host.replace(/%.*/, "")}]`).hostname.slice(1, -1) : host;
  return [spelled, ...bits].join("/");
}

const codec: Codec<string> = { encode: (value) => value.trim(), decode: (text) => text, normalize: canonical };

function problem(value: string, withLength: boolean, family?: AddressFamily): string | undefined {
  const [, host = "", bits] = /^([^/%]*)(?:\/(\d+))?$/.exec(value.trim()) ?? [];
  const found = isIP(host);
  const fits = withLength ? Number(bits) <= (found === 4 ? 32 : 128) : bits === undefined;
  if (fits && found === (family ?? found) && found > 0) return undefined;
  const kind = `IP${family ? `v${family}` : ""} address ${withLength ? "with" : "without"} a prefix length`;
  return `${JSON.stringify(value)} is not an ${kind}. Write it like "${EXAMPLES[family ?? 4][Number(withLength)]}".`;
}

export const ipAddress = (family?: AddressFamily) => ({
  codec,
  check: (value: string) => problem(value, false, family),
});

export const cidr = (family?: AddressFamily) => ({ codec, check: (value: string) => problem(value, true, family) });

export const ipAddresses = {
  check: (values: readonly string[]) => values.map((value) => problem(value, false)).find(Boolean),
};
