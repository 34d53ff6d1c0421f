import { TLSSocket } from "node:tls";
import type { Endpoint, Trust } from "../../net/endpoint.ts";
import { Dialer, Distrust } from "../../net/secure.ts";
import { describeFault } from "../../net/tunnel.ts";
import { urlOf } from "../../pve/client/settings.ts";
import { type Finding, failure, finding } from "./finding.ts";

const SOON = 30 * 86_400_000;
/** The ports that are tried for an address that names none. */
const GUESSED = [80, 443, 8006];

export interface Probe {
  readonly endpoint: Endpoint;
  readonly usable: boolean;
  readonly findings: readonly Finding[];
}

/** Connects to each endpoint and looks at its certificate. Nothing is sent. */
export async function probeAll(endpoints: readonly Endpoint[], trust: Trust, insecureName: string): Promise<Probe[]> {
  const probes = await Promise.all(endpoints.map((endpoint) => probe(endpoint, trust, insecureName)));
  const answered = ({ findings }: Probe): boolean => findings[0]?.status === "ok";
  const isWrongGuess = (each: Probe): boolean =>
    !each.usable &&
    GUESSED.includes(each.endpoint.port) &&
    probes.some(
      (other) => other.endpoint.host === each.endpoint.host && (answered(each) ? other.usable : answered(other)),
    );
  return probes.filter((each) => !isWrongGuess(each));
}

async function probe(endpoint: Endpoint, trust: Trust, insecureName: string): Promise<Probe> {
  const url = urlOf(endpoint);
  const answers = finding("endpoint", "ok", `${url} answers${endpoint.proxy ? ` through ${endpoint.proxy.host}` : ""}`);
  try {
    const socket = await new Dialer(endpoint, trust, insecureName).open();
    const certificate =
      socket instanceof TLSSocket
        ? judge(socket, trust)
        : finding("certificate", "warning", "There is none: the connection is not encrypted");
    socket.destroy();
    return { endpoint, usable: true, findings: [answers, certificate] };
  } catch (error) {
    const remedy = "The address of a node looks like https://pve.example.com:8006/.";
    const findings =
      error instanceof Distrust
        ? [answers, failure("certificate", new Error(`${url} is refused: ${error.message}`))]
        : [finding("endpoint", "error", `Cannot reach ${url}: ${describeFault(error)}`, remedy)];
    return { endpoint, usable: false, findings };
  }
}

function judge(socket: TLSSocket, { insecure, fingerprints, authorities }: Trust): Finding {
  const { fingerprint256, valid_to } = socket.getPeerCertificate();
  if (insecure) {
    const remedy = "Compare this with System > Certificates on the node, and pin it in place of insecure:";
    return finding("certificate", "warning", "It is not checked", remedy, `PROXMOX_VE_FINGERPRINT=${fingerprint256}`);
  }
  const expiry = new Date(valid_to);
  const left = expiry.getTime() - Date.now();
  const reason = fingerprints ? "its fingerprint" : authorities ? "ca_file" : "the system's authorities";
  const summary = `Trusted by ${reason}; it ${left < 0 ? "expired" : "expires"} on ${expiry.toISOString().slice(0, 10)}`;
  const renewal = left < SOON && fingerprints ? ["Once it is renewed, its fingerprint will be another."] : [];
  return finding("certificate", left < SOON ? "warning" : "ok", summary, ...renewal);
}
