//! The OpenAPI description, against the server that gives it.

use serde_json::{Map, Value, json};

use super::{ended, post_probe, serving};
use crate::support::{Page, until};

/// A schema with its references followed and its `allOf` merged.
fn resolved(document: &Value, schema: &Value) -> Value {
    if let Some(name) = schema["$ref"].as_str() {
        return resolved(document, document.pointer(&name[1..]).unwrap());
    }
    let Some(parts) = schema["allOf"].as_array() else { return schema.clone() };
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for part in parts.iter().map(|part| resolved(document, part)) {
        properties.extend(part["properties"].as_object().unwrap().clone());
        required.extend(part["required"].as_array().unwrap().clone());
    }
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Stricter than a validator: a field that is not described fails too.
fn assert_described(document: &Value, schema: &Value, value: &Value, at: &str) {
    let schema = resolved(document, schema);
    if let Some(choices) = schema["oneOf"].as_array() {
        return assert_described(document, &choices[usize::from(value.is_null())], value, at);
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(
        schema["type"].to_string().contains(kind),
        "{at} is {value}, and described as {schema}"
    );
    assert!(schema["enum"].as_array().is_none_or(|all| all.contains(value)), "{at} is {value}");
    for item in value.as_array().into_iter().flatten() {
        assert_described(document, &schema["items"], item, at);
    }
    let Some(fields) = value.as_object() else { return };
    for name in schema["required"].as_array().into_iter().flatten() {
        assert!(fields.contains_key(name.as_str().unwrap()), "{at} lacks {name}");
    }
    for (name, field) in fields {
        let described = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        assert_described(document, described, field, &format!("{at}.{name}"));
    }
}

#[test]
fn every_operation_answers_as_it_is_described() {
    let world = serving("");
    let (document, api) = (world.stranger().get("/api/v1/openapi.json").json(), world.api(""));
    let check = |operation: &Value, page: Page, at: &str| {
        let described = &operation["responses"][page.status.to_string()];
        assert!(described.is_object(), "{at}: {page:?}");
        if let Some(content) = described["content"].get("application/json") {
            assert_described(&document, &content["schema"], &page.json(), at);
        }
    };
    let submit = |job: Value| post_probe(&world, &api, &job, &[]);
    ended(&api, submit(json!({ "args": ["write", "made"], "fuel": 1_000_000_000 })));
    submit(json!({ "args": ["sleep"] })).is(201);
    until("the plan has the job", || api.get("/api/v1/plan").text.contains("running"));

    let every_option = json!({
        "name": "all", "args": [], "env": {}, "ranks": 1, "cores": 1, "time": "1m", "mem": "64M",
        "disk": "1M", "fuel": 1, "queue": "default", "project": "course", "array": "1-2",
        "where": "cores > 0", "after_ok": [2], "hold": false, "requeue": true, "reproducible": true,
        "seed": 1, "separate_errors": true, "trace": false,
    });
    let names = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let (options, paths) = (&document["components"]["schemas"]["JobOptions"], &document["paths"]);
    assert_eq!(names(&every_option), names(&options["properties"]));
    check(&paths["/api/v1/jobs"]["post"], submit(every_option), "submit");

    for (path, methods) in paths.as_object().unwrap() {
        if let Some(operation) = methods.get("get").filter(|_| !path.ends_with("openapi.json")) {
            check(operation, api.get(&path.replace("{id}", "1").replace("{path}", "made")), path);
        }
    }
    for change in ["hold", "release", "cancel"] {
        let operation = &paths[format!("/api/v1/jobs/{{id}}/{change}")]["post"];
        check(operation, api.post(&format!("/api/v1/jobs/3/{change}")), change);
    }
    let removed = api.send("DELETE", "/api/v1/jobs/1/files", &[]);
    check(&paths["/api/v1/jobs/{id}/files"]["delete"], removed, "delete");
    let error = serde_json::from_str(&api.get("/api/v1/jobs/99").is(404).text).unwrap();
    assert_described(&document, &document["components"]["schemas"]["Error"], &error, "error");
}
