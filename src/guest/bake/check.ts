/** Finds what would make a failed bake look like a success, or keep a good one from ending. */
import { parse } from "yaml";
import { textParts } from "../../pve/cidata/mime.ts";

/** Where a shell takes the next word as a command. */
const COMMAND = String.raw`(?:^|[;&|({]|\b(?:then|do|else|sudo|exec|nohup)\s|\s-c\s+["']?)\s*(?:/\S*/)?`;
const END = String.raw`(?![\w./:=-])`;
const POWER = String.raw`(?:systemctl\s+(?:-\S+\s+)*)?(?:poweroff|halt|reboot|kexec)|shutdown|(?:tel)?init\s+[06]`;

const POWERS_OFF = "That would break the bake off, and Drover shuts the VM down itself. Remove it.";

const COMMANDS: readonly (readonly [RegExp, string])[] = [
  [new RegExp(`${COMMAND}(?:${POWER})${END}`, "m"), `It has a command that powers off or reboots. ${POWERS_OFF}`],
  [
    new RegExp(String.raw`${COMMAND}cloud-init\s+(?:clean|status\s.*-w)`, "m"),
    "It cleans cloud-init or waits for it, and the bake would never end. Drover does both itself, so remove that.",
  ],
];

/** The first fault of a bake's user data, in words that quote none of it. */
export function bakeFault(userData: string): string | undefined {
  return textParts(userData).map(faultOfPart).find(Boolean);
}

function faultOfPart({ type, text }: { type: string; text: string }): string | undefined {
  const body = text.replace(/^\s*## *template: *jinja.*\n/i, "");
  if (/^\s*#include/i.test(body) || type.startsWith("text/x-include")) {
    return "Drover cannot check what #include fetches. Put the text itself here, with file() or the http data source.";
  }
  if (/^\s*#cloud-config/i.test(body) || type.startsWith("text/cloud-config")) return faultOfConfig(body);
  if (/^\s*#(?:!|cloud-boothook|part-handler)/i.test(body) || type !== "text/plain") return faultOfScript(body);
  return "cloud-init would ignore it. Its first line must say what it is, such as #cloud-config or #!/bin/sh.";
}

function faultOfConfig(text: string): string | undefined {
  const config = load(text);
  // A template or an archive is no plain mapping, and is judged by its lines.
  const lines = config ? "" : text.replace(/^[ \t]*- *\[?|^.*(?:run|boot)cmd: *\[?|["',]/gm, " ");
  if (config ? config.power_state : /^\s*power_state:/m.test(text)) return `It has power_state. ${POWERS_OFF}`;
  const vendor = config
    ? JSON.stringify(config.vendor_data ?? "")
    : (/^\s*vendor_data:[\s\S]{0,40}/m.exec(text)?.[0] ?? "");
  if (/enabled\W+(?:false|no|off|0|null)\b|disabled_handlers/i.test(vendor)) {
    return "It turns vendor data off, which holds the script that cleans the VM. Remove vendor_data.";
  }
  const commands = [config?.bootcmd, config?.runcmd].flatMap((list) => (Array.isArray(list) ? list : []));
  const script = commands.map((command) => (Array.isArray(command) ? command.join(" ") : String(command)));
  return faultOfScript([...script, lines].join("\n"));
}

function load(text: string): Record<string, unknown> | undefined {
  try {
    const config = parse(text, { version: "1.1", uniqueKeys: false, logLevel: "error" }) ?? {};
    return typeof config === "object" && !Array.isArray(config) ? config : undefined;
  } catch {
    return undefined;
  }
}

/** Comments and here-documents are not run. */
function faultOfScript(script: string): string | undefined {
  const run = script.replace(/<<-?\s*["']?(\w+)["']?.*\n(?:.*\n)*?\s*\1$/gm, "").replace(/(?:^|\s)#.*/g, "");
  return COMMANDS.find(([pattern]) => pattern.test(run))?.[1];
}
