import { authorityOf } from "../../net/endpoint.ts";
import type { Params } from "../api.ts";
import { hasCode, PveError } from "../errors.ts";
import { Setback } from "./classify.ts";
import type { Endpoints, Sender } from "./endpoints.ts";
import type { ClientSettings, Login } from "./settings.ts";
import { TicketStore } from "./ticket-store.ts";
import { totpCode } from "./totp.ts";

/** Half of a ticket's life. */
const RENEW_AFTER = 3_600_000;

/** How long a login that has worked is left alone after two refusals. A node refuses all while it restarts its services. */
const RETRY_AFTER = 10_000;

interface Grant {
  readonly ticket: string;
  readonly CSRFPreventionToken: string;
  readonly NeedTFA?: number;
}

type PasswordLogin = Extract<Login, { kind: "password" }>;

export function isUnauthorized(error: unknown): error is PveError {
  return hasCode(error, "forbidden") && error.facts.status === 401;
}

/** Holds the credentials that requests carry, and renews them. One login serves all who wait for it. */
export class Authenticator {
  readonly user: string;
  #sender: Sender | undefined;
  #ticket: string | undefined;
  #renewAt = Number.POSITIVE_INFINITY;
  #pending: Promise<Sender> | undefined;
  /** The server holds each refusal back for 3 s, and counts it against the account, so it is asked once. */
  #refusal: PveError | undefined;
  #refusedUntil = 0;
  /** The server has accepted these credentials in this run. */
  #proven = false;
  #store: TicketStore | undefined;

  constructor(
    readonly settings: ClientSettings,
    readonly endpoints: Endpoints,
  ) {
    const { login } = settings;
    if (login.kind === "token") {
      this.user = login.id;
      const headers = { authorization: `PVEAPIToken=${login.id}=${login.secret}` };
      this.#sender = { user: login.id, headers, secrets: [login.secret] };
    } else if (login.kind === "ticket") {
      const [, user = "", issued = ""] = login.ticket.split(":");
      this.user = user.replace(/%([\dA-F]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
      this.#accept({ ticket: login.ticket, CSRFPreventionToken: login.csrf }, Number.parseInt(issued, 16) * 1000);
    } else {
      this.user = login.user;
    }
  }

  async sender(): Promise<Sender> {
    if (this.#refusal && Date.now() < this.#refusedUntil) throw this.#refusal;
    if (this.#sender && Date.now() < this.#renewAt) return this.#sender;
    this.#pending ??= this.#obtain().finally(() => {
      this.#pending = undefined;
    });
    return this.#pending;
  }

  accepted(): void {
    this.#proven = true;
  }

  /** Takes note of a 401. It throws unless a new login or a second attempt may help. */
  refused(sender: Sender, error: PveError, again: boolean): void {
    if (this.settings.login.kind !== "password" && this.#proven && !again) return;
    if (this.settings.login.kind !== "password" || again) throw this.#refuse(error.facts.reason);
    if (this.#sender !== sender) return;
    this.#sender = undefined;
    this.#ticket = undefined;
  }

  async #obtain(): Promise<Sender> {
    const { login } = this.settings;
    const store = login.kind === "password" ? this.#storeFor(login) : undefined;
    // Only a first login looks in the store: later ones follow the refusal of the ticket that it holds.
    const live = this.#ticket ?? (this.#renewAt === Number.POSITIVE_INFINITY ? store?.load() : undefined);
    let grant = live === undefined ? undefined : await this.#ask({ password: live });
    if (!grant && login.kind === "password") grant = await this.#logIn(login);
    if (!grant) throw this.#refuse();
    store?.save(grant.ticket);
    return this.#accept(grant, Date.now());
  }

  #storeFor({ user, password, code, totpKey }: PasswordLogin): TicketStore | undefined {
    const { ticketDirectory, endpoints } = this.settings;
    const factor = totpKey ? Buffer.from(totpKey).toString("hex") : code;
    if (!ticketDirectory || !factor || !endpoints[0]) return undefined;
    this.#store ??= new TicketStore(ticketDirectory, `${user}@${authorityOf(endpoints[0])}`, `${password}\n${factor}`);
    return this.#store;
  }

  async #logIn({ password, code, totpKey }: PasswordLogin): Promise<Grant | undefined> {
    const first = await this.#ask({ password });
    if (!first?.NeedTFA) return first;
    // The present code may have been used already; the server also takes the next one.
    const codes = totpKey ? [0, 30_000].map((ahead) => totpCode(totpKey, Date.now() + ahead)) : code ? [code] : [];
    for (const each of codes) {
      const grant = await this.#ask({
        "tfa-challenge": first.ticket,
        password: each.includes(":") ? each : `totp:${each}`,
      });
      if (grant) return grant;
    }
    const remedy =
      "Set totp_secret, or a fresh code in otp (pm_otp), or use an API token, which needs no second factor.";
    throw this.#refuse(codes.length > 0 ? "the one-time code was refused" : "it needs a second factor", remedy);
  }

  /** Undefined if the server refuses the credentials. */
  async #ask(params: Params): Promise<Grant | undefined> {
    const message = { method: "POST", path: "/access/ticket", params: { username: this.user, ...params } };
    try {
      const { data } = await this.endpoints.send(message, { user: this.user, headers: {}, secrets: [] });
      return (data as Grant | null) ?? undefined;
    } catch (error) {
      if (isUnauthorized(error)) return undefined;
      // The request that waits for this login has not been sent, whatever became of the login.
      if (error instanceof Setback) throw new Setback(error.obstacle, error.code, error.message);
      throw error instanceof PveError ? new PveError(error.code, error.message) : error;
    }
  }

  #accept({ ticket, CSRFPreventionToken: csrf }: Grant, issued: number): Sender {
    const headers = { cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}`, csrfpreventiontoken: csrf };
    this.#ticket = ticket;
    this.#renewAt = (issued || Date.now()) + RENEW_AFTER;
    this.#sender = { user: this.user, headers, secrets: [ticket, csrf] };
    return this.#sender;
  }

  #refuse(reason = "authentication failure", remedy?: string): PveError {
    const { login, names } = this.settings;
    const advice = {
      token: "the token must exist, be unexpired and have this secret. The form is user@realm!name=secret.",
      ticket: "a ticket lasts two hours, and needs the CSRF token that came with it.",
      password: "the user needs its realm, as in root@pam, and must be enabled.",
    }[login.kind];
    const message = `Proxmox refused the login of ${this.user}: 401 ${reason}\n${remedy ?? `Check ${names.login}: ${advice}`}`;
    this.#refusal = new PveError("forbidden", message, { status: 401, reason });
    this.#refusedUntil = this.#proven ? Date.now() + RETRY_AFTER : Number.POSITIVE_INFINITY;
    return this.#refusal;
  }
}
