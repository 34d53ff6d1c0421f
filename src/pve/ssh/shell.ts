import type { Api } from "../api.ts";

export interface RunOptions {
  readonly stdin?: string | Uint8Array | AsyncIterable<Uint8Array>;
  /** Runs it as root: through `sudo -n`, unless the login is root's already. */
  readonly sudo?: boolean;
  /** Discards its standard output on the node. */
  readonly quiet?: boolean;
}

/** Commands on the nodes, over SSH, for the little that the API cannot do. */
export interface Shell {
  /** Why SSH cannot be used, and how to set it up; undefined when it is set up. It connects to nothing. */
  readonly missing: string | undefined;
  /**
   * Runs a program with these arguments, none of which a shell interprets, and gives its standard output.
   * Any exit status but 0 is a `PveError` with its standard error. The node's address is found through `api`.
   */
  run(api: Api, node: string, command: readonly string[], options?: RunOptions): Promise<string>;
  /** Writes a file over SFTP, as the SSH user. */
  put(api: Api, node: string, path: string, bytes: AsyncIterable<Uint8Array>, mode?: number): Promise<void>;
}

export interface SshSettings {
  readonly username?: string;
  readonly password?: string;
  readonly privateKey?: string;
  /** The agent's socket, if the agent is to be used. */
  readonly agent?: string;
  readonly agentForwarding: boolean;
  readonly proxy?: URL;
  readonly addressSource: "api" | "dns";
  readonly nodes: readonly { readonly name: string; readonly address: string; readonly port: number }[];
  readonly knownHosts: string;
  /** The password may go to a host whose key nobody has confirmed. */
  readonly insecure: boolean;
}
