// Throws the server's own words. A visitor with no session is sent to the login page.
export async function api(method, path, body) {
  const response = await fetch(`/api/${path}`, { method, body: body instanceof File ? body : JSON.stringify(body) });
  if (response.status === 401 && path !== "login") location.replace("/login.html");
  if (!response.ok) throw new Error((await response.json()).error);
  return response.headers.get("Content-Type") === "text/csv" ? response.blob() : response.json();
}

export const say = (text) => (document.querySelector("[role=status]").textContent = text);

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    work(Object.fromEntries(new FormData(form))).catch((error) => say(error.message));
  });
}
