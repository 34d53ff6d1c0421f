import { readFileSync } from "node:fs";
import type { Trust } from "../../net/endpoint.ts";
import { parseProxy } from "../../net/proxy.ts";
import { TLS_VERSIONS } from "../../pve/client/settings.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Peer } from "./endpoint.ts";
import { rank, refuse, type Setting, type Sources } from "./sources.ts";

export function insecureName(peer: Peer): string {
  return peer === "bpg" ? "insecure" : "pm_tls_insecure";
}

/** Of several ways to trust a server, an argument beats a variable, and then the strictest holds. */
export function trustOf(sources: Sources, peer: Peer, report: Reporter): Trust {
  // Drover's own arguments serve both peers, but a PROXMOX_VE_ variable may describe another cluster.
  const own = (name: string): Setting | undefined => (peer === "bpg" ? sources.get(name) : sources.argument(name));
  const [pin, file, version] = [own("fingerprint"), own("ca_file"), own("min_tls")];
  const insecure = sources.flag(insecureName(peer)) ? sources.get(insecureName(peer)) : undefined;
  const [chosen, second] = [pin, file, insecure].filter(Boolean).sort((a, b) => rank(b) - rank(a));
  if (chosen && second?.path) {
    report.warn(`${second.name} has no effect`, `${chosen.name} decides which certificate is trusted.`, second.path);
  }
  const minVersion = version && TLS_VERSIONS.get(version.text);
  if (version && !minVersion)
    throw refuse(version, `Found ${JSON.stringify(version.text)}. Write 1.0, 1.1, 1.2 or 1.3.`);
  if (pin && chosen === pin) return { minVersion, fingerprints: fingerprintsOf(pin) };
  if (file && chosen === file) return { minVersion, authorities: authoritiesOf(file, sources.file(file)) };
  return { minVersion, insecure: insecure !== undefined };
}

function fingerprintsOf(found: Setting): string[] {
  return found.text
    .split(/\s*[,;\n]\s*/)
    .filter(Boolean)
    .map((text) => {
      const digits = text
        .replace(/^sha-?256( fingerprint)?\s*[:=]/i, "")
        .replace(/[\s:]/g, "")
        .toUpperCase();
      if (/^[\dA-F]{64}$/.test(digits)) return digits.replace(/..(?!$)/g, "$&:");
      throw refuse(
        found,
        `Found ${JSON.stringify(text)}. Write the SHA-256 fingerprint, 32 pairs of hexadecimal digits, as System > Certificates shows it.`,
      );
    });
}

function authoritiesOf(found: Setting, file: string): string {
  const remedy = "Name a PEM file, such as a copy of the cluster's /etc/pve/pve-root-ca.pem.";
  let text = file;
  try {
    if (!file.includes("-----BEGIN")) text = readFileSync(file, "utf8");
  } catch {
    throw refuse(found, `${file} cannot be read. ${remedy}`);
  }
  const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!certificates) throw refuse(found, `It holds no certificate. ${remedy}`);
  return `${certificates.join("\n").replace(/[ \t]*[\r\n]\s*/g, "\n")}\n`;
}

export function proxyOf(found: Setting): URL {
  const proxy = parseProxy(found.text);
  if (proxy) return proxy;
  throw refuse(
    found,
    "Write http://host:port, https://host:port or socks5://host:port, with any password percent-encoded.",
  );
}

export function headersOf(found: Setting): Record<string, string> {
  const items = found.text.split(",").map((item) => item.trim());
  const pairs = items.flatMap((name, index) => (index % 2 ? [] : [[name.toLowerCase(), items[index + 1]] as const]));
  const headers: Record<string, string> = {};
  for (const [name, value] of pairs) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || value === undefined || /[^\t -~]/.test(value)) {
      throw refuse(found, "Write names and values in turn, in ASCII and on one line: Name,value,Other-Name,value.");
    }
    headers[name] = value;
  }
  return headers;
}
