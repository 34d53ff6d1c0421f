import { createHash, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";

export interface Identity {
  /** PEM. A cluster's is self-signed, so it also serves as the authority to trust. */
  readonly cert: string;
  readonly key: string;
  /** SHA-256, in Proxmox's spelling. */
  readonly fingerprint: string;
}

const DAY_MS = 86_400_000;
const identities = new Map<string, Promise<Identity>>();

async function generate(host: string, subject: string, authority?: Identity): Promise<Identity> {
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const names = [...new Set(["localhost", "127.0.0.1", "::1", host])];
  const issuer = authority && new x509.X509Certificate(authority.cert).subject;
  const authorityKey = authority && x509.PemConverter.decodeFirst(authority.key);
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer ?? subject,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + 365 * DAY_MS),
    signingAlgorithm: algorithm,
    publicKey: keys.publicKey,
    signingKey: authorityKey
      ? await webcrypto.subtle.importKey("pkcs8", authorityKey, algorithm, false, ["sign"])
      : keys.privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(!authority),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
    ],
  });
  const cert = `${certificate.toString("pem")}\n`;
  const key = x509.PemConverter.encode(await webcrypto.subtle.exportKey("pkcs8", keys.privateKey), "PRIVATE KEY");
  return { cert, key, fingerprint: new X509Certificate(cert).fingerprint256 };
}

/** The certificate for a listening address, made once in a process. */
export function identityFor(host: string): Promise<Identity> {
  const identity = identities.get(host) ?? generate(host, "CN=Drover simulator");
  identities.set(host, identity);
  return identity;
}

/** Proxmox draws this UUID at installation. A simulator that starts again with its address and name is the same cluster. */
export function authorityIdFor(endpoint: string, name = ""): string {
  const digits = createHash("md5").update(`${endpoint} ${name}`).digest("hex");
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** A certificate of one node: self-signed, or from the authority of the cluster that it has joined. */
export function nodeIdentity(host: string, name: string, authority?: Identity): Promise<Identity> {
  return generate(host, `CN=${name}`, authority);
}
