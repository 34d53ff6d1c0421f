import { createHmac } from "node:crypto";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/** The key in a Base32 secret or an `otpauth://` link, as Proxmox shows them; undefined if it is neither. */
export function parseTotpSecret(text: string): Uint8Array | undefined {
  const secret = /^\s*otpauth:.*[?&]secret=([^&]*)/i.exec(text)?.[1] ?? text;
  const letters = secret.toUpperCase().replace(/[\s=-]|%3D/g, "");
  if (!/^[A-Z2-7]{16,}$/.test(letters)) return undefined;
  const bits = [...letters].map((letter) => BASE32.indexOf(letter).toString(2).padStart(5, "0")).join("");
  return Uint8Array.from(bits.match(/.{8}/g) ?? [], (byte) => Number.parseInt(byte, 2));
}

/** RFC 6238 with Proxmox's parameters: SHA-1, six digits, 30 s. */
export function totpCode(key: Uint8Array, time: number): string {
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(Math.floor(time / 30_000)));
  const mac = createHmac("sha1", key).update(counter).digest();
  return String((mac.readUInt32BE(mac.readUInt8(19) & 15) & 0x7fffffff) % 1e6).padStart(6, "0");
}
