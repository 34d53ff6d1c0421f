import { createPrivateKey, webcrypto, X509Certificate } from "node:crypto";
import { fail } from "../../core/errors.ts";
import { type Param, text } from "../../core/params.ts";

export interface KeyedCertificate {
  /** The certificate, then its chain. */
  readonly pem: string;
  readonly key: string;
}

const DAY_MS = 86_400_000;

export const withoutLeadingText = (pem: string): string => pem.replace(/^.*?(?=-----BEGIN)/s, "");

/** One PEM block with that label, or several. */
export function pemText(label: string, multiple: boolean): Param<string> {
  const block = `-----BEGIN ${label}-----\\r?\\n[A-Za-z0-9+/=\\s]*-----END ${label}-----\\s*`;
  const whole = new RegExp(`^(${block})${multiple ? "+" : ""}$`);
  return text({
    format: (value) => void (whole.test(withoutLeadingText(value)) || fail("not a valid PEM-formatted string.")),
  });
}

export function assertUsable({ pem, key }: KeyedCertificate): void {
  let problem = "could not load certificate (chain)";
  try {
    const certificate = new X509Certificate(pem);
    problem = "key does not match the certificate (chain)";
    if (certificate.checkPrivateKey(createPrivateKey(key))) return;
  } catch {
    // The step that was reached names the problem.
  }
  fail(`Setting certificate files failed - ${problem}`);
}

/** Describes the first certificate of a file. The chain is never told. */
export function infoOf(filename: string, pem: string) {
  const certificate = new X509Certificate(pem);
  const { asymmetricKeyType, asymmetricKeyDetails: details } = certificate.publicKey;
  const oneLine = (name = ""): string =>
    name
      .split("\n")
      .map((part) => `/${part}`)
      .join("");
  const types: Record<string, string> = { rsa: "rsaEncryption", ec: "id-ecPublicKey", ed25519: "ED25519" };
  return {
    filename,
    fingerprint: certificate.fingerprint256,
    subject: oneLine(certificate.subject),
    issuer: oneLine(certificate.issuer),
    notbefore: Date.parse(certificate.validFrom) / 1000,
    notafter: Date.parse(certificate.validTo) / 1000,
    san: [...(certificate.subjectAltName ?? "").matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, name]) => name),
    pem: certificate.toString(),
    "public-key-type": types[asymmetricKeyType ?? ""],
    "public-key-bits": details?.modulusLength ?? Number(/\d{3}/.exec(details?.namedCurve ?? "")?.[0] ?? 253),
  };
}

/** What the pretended authority issues: ninety days, and trusted by no one. */
export async function issue(domains: readonly string[], nowMs: number): Promise<KeyedCertificate> {
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${domains[0]}`,
    issuer: "CN=Drover simulated authority",
    notBefore: new Date(nowMs),
    notAfter: new Date(nowMs + 90 * DAY_MS),
    signingAlgorithm: algorithm,
    publicKey: keys.publicKey,
    signingKey: keys.privateKey,
    extensions: [new x509.SubjectAlternativeNameExtension(domains.map((value) => ({ type: "dns", value })))],
  });
  const key = x509.PemConverter.encode(await webcrypto.subtle.exportKey("pkcs8", keys.privateKey), "PRIVATE KEY");
  return { pem: `${certificate.toString("pem")}\n`, key };
}
