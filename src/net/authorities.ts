import { existsSync, readFileSync } from "node:fs";
import tls from "node:tls";

const BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

let loaded: string[] | undefined;

/** The authorities that the operating system trusts, beside the runtime's own: people install their cluster's there. */
export function systemAuthorities(): string[] {
  if (loaded) return loaded;
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const files = [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, BUNDLES.find(existsSync)].filter((file) => file !== undefined);
  // Node 20 cannot read the stores of macOS and Windows.
  const store: string[] =
    process.platform !== "linux" && "getCACertificates" in tls && typeof tls.getCACertificates === "function"
      ? tls.getCACertificates("system")
      : [];
  loaded = [...tls.rootCertificates, ...store, ...files.filter(existsSync).map((file) => readFileSync(file, "utf8"))];
  return loaded;
}
