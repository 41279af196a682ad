//! The `name = value` list inside an attribute's parentheses.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Path, Result, Token};

/// Settings become builder calls unchecked, so the compiler judges them against the real builder.
pub(crate) struct Settings {
    crate_path: TokenStream,
    calls: Vec<TokenStream>,
}

impl Settings {
    /// An expression that builds the executor.
    pub(crate) fn executor(&self) -> TokenStream {
        let Self { crate_path, calls } = self;
        quote!(#crate_path::Executor::builder() #(#calls)* .build())
    }
}

impl Parse for Settings {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut crate_path = quote!(::fred_executor);
        let mut calls = Vec::new();
        let mut seen = Vec::new();
        while !input.is_empty() {
            let name = parse_name(input)?;
            if seen.contains(&name) {
                let message = format!("`{name}` is set twice: remove one");
                return Err(Error::new(name.span(), message));
            }
            if name == "crate" {
                crate_path = parse_path(input)?.into_token_stream();
            } else {
                let value: Expr = input.parse()?;
                calls.push(quote!(.#name(#value)));
            }
            seen.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(Self { crate_path, calls })
    }
}

/// Parses `name =`.
fn parse_name(input: ParseStream<'_>) -> Result<Ident> {
    if !(input.peek(Ident::peek_any) && input.peek2(Token![=])) {
        return Err(input.error("write each setting as `name = value`, such as `max_tasks = 100`"));
    }
    let name = Ident::parse_any(input)?;
    input.parse::<Token![=]>()?;
    match remedy_for_tokio_setting(&name) {
        Some(remedy) => {
            let message = format!("`{name}` is a setting of tokio's: {remedy}");
            Err(Error::new(name.span(), message))
        }
        None => Ok(name),
    }
}

/// Parses a path, bare or in quotes as tokio writes it.
fn parse_path(input: ParseStream<'_>) -> Result<Path> {
    match input.parse::<Option<LitStr>>()? {
        Some(quoted) => quoted.parse(),
        None => input.parse(),
    }
}

fn remedy_for_tokio_setting(name: &Ident) -> Option<&'static str> {
    match name.to_string().as_str() {
        "flavor" | "worker_threads" => {
            Some("remove it, as this executor runs on the calling thread")
        }
        "start_paused" => Some("write `clock = Clock::Virtual`"),
        "unhandled_panic" => {
            Some("write `on_unobserved_panic = OnPanic::Stop` or `OnPanic::Continue`")
        }
        _ => None,
    }
}
