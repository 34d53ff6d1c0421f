/** Where one API answers. */
export interface Endpoint {
  readonly secure: boolean;
  /** A name or an address, without brackets. */
  readonly host: string;
  readonly port: number;
  /** What a reverse proxy puts before `/api2/json`; usually empty. */
  readonly prefix: string;
  readonly proxy?: URL;
}

/** With none of these, the certificate must chain to an authority that the system trusts. */
export interface Trust {
  /** SHA-256, as upper-case pairs with colons. A certificate that matches one needs no authority. */
  readonly fingerprints?: readonly string[];
  readonly authorities?: string;
  readonly insecure?: boolean;
  readonly minVersion?: "TLSv1" | "TLSv1.1" | "TLSv1.2" | "TLSv1.3";
}

export function authorityOf({ host, port }: Pick<Endpoint, "host" | "port">): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
