import { isIP, type Socket } from "node:net";
import { connect, createSecureContext, type SecureContext, type TLSSocket } from "node:tls";
import { systemAuthorities } from "./authorities.ts";
import type { Endpoint, Trust } from "./endpoint.ts";
import { abandonable } from "./timing.ts";
import { dial } from "./tunnel.ts";

const CONNECT_TIMEOUT = 8000;

/** The server's certificate was refused. Trying again cannot help. */
export class Distrust extends Error {}

/** Opens connections to one endpoint. None is handed out before its certificate has passed. */
export class Dialer {
  #context: SecureContext | undefined;
  /** Only ever from a connection that passed, so resuming it proves the same server. */
  #session: Buffer | undefined;

  constructor(
    readonly endpoint: Endpoint,
    readonly trust: Trust,
    /** What the user calls the setting that turns the check off. */
    readonly insecureName = "insecure",
  ) {}

  async open(): Promise<Socket> {
    const attempt = new AbortController();
    const timer = setTimeout(
      () => attempt.abort(new Error(`no answer in ${CONNECT_TIMEOUT / 1000} s`)),
      CONNECT_TIMEOUT,
    );
    try {
      const opening = dial(this.endpoint, attempt.signal).then<Socket>((plain) =>
        this.endpoint.secure ? this.#secure(plain) : plain,
      );
      return await abandonable(opening, attempt.signal);
    } catch (error) {
      this.#session = undefined;
      attempt.abort(error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  #secure(socket: Socket): Promise<TLSSocket> {
    const { host } = this.endpoint;
    const { authorities, fingerprints, insecure, minVersion = "TLSv1.2" } = this.trust;
    const ca = this.#context || authorities || fingerprints || insecure ? authorities : systemAuthorities();
    this.#context ??= createSecureContext({ ca, minVersion });
    const options = {
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext: this.#context,
      minVersion,
    };
    return new Promise((resolve, reject) => {
      let passed = false;
      let session: Buffer | undefined;
      const secured = connect({ ...options, session: this.#session, rejectUnauthorized: false }, () => {
        const fault = secured.isSessionReused() ? undefined : this.#fault(secured);
        if (fault) return reject(new Distrust(fault));
        passed = true;
        this.#session = session ?? this.#session;
        resolve(secured);
      });
      secured.on("error", reject).on("session", (fresh: Buffer) => {
        session = fresh;
        if (passed) this.#session = fresh;
      });
    });
  }

  #fault(socket: TLSSocket): string | undefined {
    const { trust } = this;
    if (trust.insecure) return undefined;
    const { fingerprint256: found, subjectaltname } = socket.getPeerCertificate();
    const check = "Compare it with the one under System > Certificates on the node.";
    if (trust.fingerprints) {
      if (trust.fingerprints.includes(found)) return undefined;
      return `its certificate does not match fingerprint\nFound ${found}, expected ${trust.fingerprints.join(" or ")}.\n${check} If the certificate was renewed, set fingerprint to the new one.`;
    }
    if (socket.authorized) return undefined;
    const why = String(socket.authorizationError);
    const mismatch = /ALTNAME/.test(why)
      ? `It is for ${subjectaltname ?? "another name"}, and not for ${this.endpoint.host}.\n`
      : "";
    return (
      `its certificate is not trusted (${why})\n${mismatch}Its SHA-256 fingerprint is ${found}. ${check}\n` +
      `To trust it, set fingerprint = "${found}", or set ca_file to a copy of the cluster's /etc/pve/pve-root-ca.pem. ` +
      `${this.insecureName} = true turns the check off.`
    );
  }
}
