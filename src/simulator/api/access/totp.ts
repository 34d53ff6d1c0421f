/** Time-based one-time passwords (RFC 6238), configured by an `otpauth://totp/` URI. */
import { createHmac } from "node:crypto";

export interface Totp {
  secret: Buffer;
  digits: number;
  period: number;
  algorithm: string;
}

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

function decodeBase32(text: string): Buffer {
  const bits = [...text.toUpperCase().replace(/=+$/, "")].map((letter) =>
    BASE32.indexOf(letter).toString(2).padStart(5, "0"),
  );
  return Buffer.from((bits.join("").match(/.{8}/g) ?? []).map((byte) => Number.parseInt(byte, 2)));
}

export function parseTotpUri(uri: string): Totp | undefined {
  const query = new URLSearchParams(/^otpauth:\/\/totp\/[^?]*\?(.*)$/.exec(uri)?.[1]);
  const secret = query.get("secret") ?? "";
  const algorithm = (query.get("algorithm") ?? "sha1").toLowerCase();
  if (!/^[a-z2-7]+=*$/i.test(secret) || !/^sha(1|256|512)$/.test(algorithm)) return undefined;
  const digits = Number(query.get("digits")) || 6;
  return { secret: decodeBase32(secret), digits, period: Number(query.get("period")) || 30, algorithm };
}

function codeAt(totp: Totp, step: number): string {
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(step));
  const mac = createHmac(totp.algorithm, totp.secret).update(counter).digest();
  const value = mac.readUInt32BE(mac.readUInt8(mac.length - 1) & 0xf) & 0x7fffffff;
  return String(value % 10 ** totp.digits).padStart(totp.digits, "0");
}

/** The time step that `code` belongs to. One step of clock skew is allowed either way. */
export function matchingStep(totp: Totp, code: string, nowSeconds: number): number | undefined {
  const now = Math.floor(nowSeconds / totp.period);
  return [now - 1, now, now + 1].find((step) => codeAt(totp, step) === code);
}
