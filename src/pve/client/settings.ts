import { authorityOf, type Endpoint, type Trust } from "../../net/endpoint.ts";

export type Login =
  | { readonly kind: "token"; readonly id: string; readonly secret: string }
  | { readonly kind: "ticket"; readonly ticket: string; readonly csrf: string }
  | {
      readonly kind: "password";
      readonly user: string;
      readonly password: string;
      readonly code?: string;
      readonly totpKey?: Uint8Array;
    };

export const TLS_VERSIONS: ReadonlyMap<string, Trust["minVersion"]> = new Map([
  ["1.0", "TLSv1"],
  ["1.1", "TLSv1.1"],
  ["1.2", "TLSv1.2"],
  ["1.3", "TLSv1.3"],
]);

export interface ClientSettings {
  /** Tried in this order. */
  readonly endpoints: readonly Endpoint[];
  readonly login: Login;
  readonly trust: Trust;
  /** The arguments or variables that these came from, for errors. */
  readonly names: { readonly endpoint: string; readonly login: string; readonly insecure: string };
  readonly headers?: Readonly<Record<string, string>>;
  /** Milliseconds for an operation that sets no deadline of its own. */
  readonly timeout?: number;
  readonly requestsPerNode?: number;
  /** Tasks at once, in the whole cluster. */
  readonly maxTasks?: number;
  /** Where a ticket that cost a one-time code is kept for the next process. */
  readonly ticketDirectory?: string;
  /** Gets one line for each request, free of secrets. */
  readonly log?: (line: string) => void;
}

export function urlOf(endpoint: Endpoint): string {
  return `${endpoint.secure ? "https" : "http"}://${authorityOf(endpoint)}${endpoint.prefix}/`;
}

/**
 * The places that an endpoint, as people write it, may mean; undefined if it is no URL.
 * Without a port it may be Proxmox itself or a reverse proxy, so both are tried.
 */
export function parseEndpoint(written: string): Endpoint[] | undefined {
  const text = written.trim();
  const hasScheme = /^[a-z][a-z\d+.-]*:\/\//i.test(text);
  const spelled = hasScheme ? text : `https://${/^[\da-f]*(:[\da-f]*){2,}$/i.test(text) ? `[${text}]` : text}`;
  if (/\s/.test(text) || !URL.canParse(spelled)) return undefined;
  const url = new URL(spelled);
  if (!["https:", "http:"].includes(url.protocol) || url.username || url.password || url.port === "0") return undefined;
  const secure = url.protocol === "https:";
  const usual = secure ? 443 : 80;
  // URL drops a port that is the scheme's own.
  const port = /^[^/]+\/\/[^/?#]*:(\d+)(?:[/?#]|$)/.exec(spelled)?.[1];
  const ports = port ? [Number(port)] : hasScheme ? [usual, 8006] : [8006, usual];
  const prefix = url.pathname.replace(/\/+$/, "").replace(/\/+api2(\/json)?$/i, "");
  return ports.map((each) => ({ secure, host: url.hostname.replace(/^\[|\]$/g, ""), port: each, prefix }));
}
