import { ConnectError } from "@covey/sdk";
import { useEffect, useState } from "preact/hooks";

/** Draws again whenever an event reaches the window or the document. */
export function useWindowEvent(name: string): number {
  const [count, setCount] = useState(0);
  useEffect(() => {
    const bump = () => setCount((n) => n + 1);
    addEventListener(name, bump);
    return () => removeEventListener(name, bump);
  }, [name]);
  return count;
}

export interface Loaded<T> {
  value?: T;
  error?: ConnectError;
  reload: () => void;
}

/** Loads when the inputs change and, if `every` is set, again after that many milliseconds. The last value stays meanwhile. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[], every?: number): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: ConnectError }>({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((n) => n + 1);
  useEffect(() => {
    let current = true;
    let timer: number | undefined;
    load()
      .then((value) => current && setState({ value }), (error) => current && setState(({ value }) => ({ value, error: ConnectError.from(error) })))
      .then(() => { if (current && every) timer = window.setTimeout(reload, every); });
    return () => { current = false; clearTimeout(timer); };
  }, [...inputs, round, every]);
  return { ...state, reload };
}

/** Runs what the user asked for, and keeps its failure to be shown. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<ConnectError>();
  async function run(action: () => Promise<unknown>) {
    setBusy(true);
    setError(undefined);
    await action().catch((failure) => setError(ConnectError.from(failure)));
    setBusy(false);
  }
  return { busy, error, run, dismiss: () => setError(undefined) };
}
