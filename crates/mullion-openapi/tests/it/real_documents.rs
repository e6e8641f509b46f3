//! Other people's documents, one of each version.

use std::path::Path;

use mullion::surface::Form;
use mullion_openapi::{OpenApi, Outline, Source};

use crate::support::*;

#[tokio::test]
#[ignore = "needs MULLION_SHARED, with openapi/"]
async fn every_operation_is_a_tool_with_a_valid_schema_in_every_form() {
    let folder =
        Path::new(&std::env::var_os("MULLION_SHARED").expect("MULLION_SHARED is not set")).join("openapi");
    for name in ["alertmanager.yaml", "discord.json", "qdrant.json"] {
        let source = Source::File(folder.join(name));
        let operations = Outline::read(&source).await.unwrap().operations;
        let gateway = Gateway::with(|mock| OpenApi::new(source, mock.upstream()).output_schemas(true)).await;
        assert_eq!((gateway.actions().len(), gateway.status().warnings), (operations, Vec::new()), "{name}");
        assert_eq!(gateway.tools("ann", Form::Flat).await.len(), operations);
        for form in [Form::Flat, Form::Authored, Form::Grouped, Form::Brief] {
            for tool in gateway.tools("ann", form).await {
                for schema in ["inputSchema", "outputSchema"].iter().filter_map(|key| tool.get(key)) {
                    let error = jsonschema::validator_for(schema).err();
                    assert!(error.is_none(), "{} of {name} in {form}: {error:?}", tool["name"]);
                }
            }
        }
    }
}
