import { type Command, InvalidArgumentError } from "commander";
import { durationFault } from "../../schema/duration.ts";
import { type ConnectionOptions, withConnectionOptions } from "../connection.ts";

export interface OperationOptions extends ConnectionOptions {
  readonly json?: boolean;
  readonly timeout: string;
}

/** Makes an option's or an argument's parser from a check of the kind that attributes have. */
export function checkedBy(fault: (text: string) => string | undefined): (text: string) => string {
  return (text) => {
    const found = fault(text);
    if (found) throw new InvalidArgumentError(found);
    return text;
  };
}

/** Adds a command with the options that every operation has. */
export function operationCommand(program: Command, name: string, defaultTimeout: string): Command {
  return withConnectionOptions(program.command(name))
    .option("--timeout <duration>", "how long to wait, such as 90s or 2h", checkedBy(durationFault), defaultTimeout)
    .option("--json", "print the result as JSON")
    .addHelpText(
      "after",
      "\nIt logs in as the provider does, with PROXMOX_VE_ENDPOINT, PROXMOX_VE_API_TOKEN and the other variables.",
    );
}
