import { PveError } from "../errors.ts";

/** The sub-options of one config value. */
export type Properties = Readonly<Record<string, string>>;

/** Reads `value,key=value,…`. A part with no name is filed under `defaultKey`. */
export function parseProperties(text: string, defaultKey: string = ""): Record<string, string> {
  const parts = text.split(",").filter((part) => part.trim() !== "");
  return Object.fromEntries(
    parts.map((part) => {
      const at = part.indexOf("=");
      return at < 0 ? [defaultKey, part] : [part.slice(0, at), part.slice(at + 1)];
    }),
  );
}

/** Writes the default key first and unnamed. The format has no escapes, so a value that would add an option is refused. */
export function printProperties(properties: Properties, defaultKey: string = ""): string {
  const entries = Object.entries(properties).sort(([a], [b]) => Number(b === defaultKey) - Number(a === defaultKey));
  return entries
    .map(([key, value]) => {
      const fault = propertyFault(value) ?? (/[,=\n]/.test(key) ? "The option's name is not valid." : undefined);
      if (fault) throw new PveError("invalid", `The option ${key || "value"} cannot be written\n${fault}`);
      return key === defaultKey && !value.includes("=") ? value : `${key}=${value}`;
    })
    .join(",");
}

/** Why a text cannot be the value of a sub-option, if it cannot. */
export function propertyFault(value: string): string | undefined {
  if (value.trim() === "") return "It is empty. Give it a value, or leave it out.";
  return /[,\r\n]/.test(value) ? "Proxmox cannot store a comma or a line break here. Remove it." : undefined;
}
