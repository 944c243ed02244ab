// Calls to the review server. An error has the fields of the server's reply, such as `can_overrule`.

export async function callApi(name, body = null) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { "X-Kge-Secret": location.hash.slice(1) },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("Not saved: kge review has stopped. Start it again and open its new address.");
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const details = isJson ? await response.json() : { message: await response.text() };
  throw Object.assign(new Error(details.message), details);
}
