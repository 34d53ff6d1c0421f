import type { Command } from "commander";
import type { KnownValues } from "../schema/values.ts";

/** For a command that talks to a cluster. Credentials have no option, since a command line is no secret. */
export interface ConnectionOptions {
  readonly endpoint?: string;
  readonly fingerprint?: string;
  readonly caFile?: string;
  readonly insecure?: boolean;
}

export function withConnectionOptions(command: Command): Command {
  return command
    .option("--endpoint <url>", "a node's address")
    .option("--fingerprint <sha256>", "the one certificate to trust")
    .option("--ca-file <file>", "the authorities to trust")
    .option("--insecure", "accept any certificate");
}

/** The provider's arguments that the options stand for. */
export function argumentsOf({ endpoint, fingerprint, caFile, insecure }: ConnectionOptions): KnownValues {
  const all = Object.entries({ endpoint: withoutQuery(endpoint), fingerprint, ca_file: caFile, insecure });
  return Object.fromEntries(all.flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])));
}

/** The client ignores a query, which may hold a token, so it is neither printed nor written to a file. */
function withoutQuery(endpoint: string | undefined): string | undefined {
  return endpoint?.includes("@") ? endpoint : endpoint?.replace(/[?#].*/s, "");
}
