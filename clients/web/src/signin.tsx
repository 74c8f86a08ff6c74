import { Code, type ConnectError, type SignInResponse } from "@covey/sdk";
import { useState } from "preact/hooks";
import { useAction, useLoad } from "./hooks";
import { Problem } from "./parts";
import { covey } from "./server";

export function SignIn({ refusal, onDone }: { refusal: ConnectError; onDone: () => void }) {
  const { busy, error, run } = useAction();
  const [device, setDevice] = useState<SignInResponse>();
  // A cluster answers this without credentials, if only to say that it has no issuer.
  const login = useLoad(() => covey.admin.getLogin({}), []);
  const cluster = login.value || login.error?.code === Code.FailedPrecondition;
  const signIn = () => run(async () => {
    for await (const step of covey.console.signIn({})) step.token ? (localStorage.token = step.token) : setDevice(step);
    onDone();
  });
  function keep(form: HTMLFormElement) {
    for (const [name, value] of new FormData(form)) if (value) localStorage[name] = String(value).trim();
    onDone();
  }
  return (
    <main><div class="page home gate">
      <img src="icon.svg" alt="" />
      <h1>{cluster ? "Sign in to Covey" : "Covey"}</h1>
      {!cluster && login.error && <p>Run <code>covey web</code> in a terminal to open the console.</p>}
      {login.value && (busy && device
        ? <p>Confirm the code <code>{device.code}</code> at <a href={device.url} target="_blank" rel="noreferrer">your identity provider</a>.</p>
        : <button class="primary" disabled={busy} onClick={signIn}>Sign in with SSO</button>)}
      {cluster && (
        <form class="actions" onSubmit={(event) => { event.preventDefault(); keep(event.currentTarget); }}>
          <input name="token" type="password" aria-label="API token" placeholder="API token" />
          {refusal.code !== Code.Unauthenticated && <input name="tenant" aria-label="Tenant" placeholder="Tenant" />}
          <button>Continue</button>
        </form>
      )}
      <Problem error={error ?? (cluster && localStorage.token ? refusal : undefined)} />
    </div></main>
  );
}
