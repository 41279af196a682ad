//! Turns an `async fn` into a plain one that runs its body on a new executor.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Error, ItemFn, Result, ReturnType, parse_quote};

use crate::settings::Settings;

/// Which attribute is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    Main,
    Test,
}

impl Entry {
    pub(crate) fn expand(self, settings: TokenStream, item: TokenStream) -> TokenStream {
        self.try_expand(settings, item.clone())
            .unwrap_or_else(|error| {
                let mut output = error.into_compile_error();
                output.extend(stand_in(item));
                output
            })
    }

    fn try_expand(self, settings: TokenStream, item: TokenStream) -> Result<TokenStream> {
        let mut function: ItemFn = syn::parse2(item).map_err(|error| {
            Error::new(
                error.span(),
                "this attribute belongs on an `async fn` with a body",
            )
        })?;
        self.check(&function)?;
        let executor = syn::parse2::<Settings>(settings)?.executor();
        let output_hint = output_hint(&function.sig.output);
        let body = &function.block.stmts;
        function.block = parse_quote!({ #executor.run(async move { #output_hint #(#body)* }) });
        function.sig.asyncness = None;
        if self == Self::Test {
            function
                .attrs
                .push(parse_quote!(#[::core::prelude::v1::test]));
        }
        Ok(function.into_token_stream())
    }

    fn check(self, function: &ItemFn) -> Result<()> {
        let signature = &function.sig;
        if signature.asyncness.is_none() {
            let message = "this function must be async: write `async fn`";
            return Err(Error::new_spanned(signature.fn_token, message));
        }
        if self == Self::Main && signature.ident == "main" && !signature.inputs.is_empty() {
            let message = "`main` takes no arguments: read them with `std::env::args`";
            return Err(Error::new_spanned(&signature.inputs, message));
        }
        if self == Self::Test
            && let Some(second) = function.attrs.iter().find(|found| is_plain_test(found))
        {
            let message = "remove `#[test]`: `#[fred_executor::test]` already makes this a test";
            return Err(Error::new_spanned(second, message));
        }
        Ok(())
    }
}

fn is_plain_test(attribute: &Attribute) -> bool {
    attribute.path().is_ident("test")
}

/// An async block cannot declare its output, but its first `return` fixes it. With that, `?` and
/// coercions work in the body as they would in the function.
fn output_hint(output: &ReturnType) -> Option<TokenStream> {
    let output = match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, output) => output.to_token_stream(),
    };
    is_nameable(output.clone()).then(|| {
        quote! {
            if let ::core::option::Option::Some(output) = ::core::option::Option::None::<#output> {
                return output;
            }
        }
    })
}

/// `!` and `impl Trait` may stand in a signature but not in an expression.
fn is_nameable(output: TokenStream) -> bool {
    output.into_iter().all(|token| match token {
        TokenTree::Ident(word) => word != "impl",
        TokenTree::Punct(mark) => mark.as_char() != '!',
        TokenTree::Group(group) => is_nameable(group.stream()),
        TokenTree::Literal(_) => true,
    })
}

/// What to emit beside an error, so that "`main` is missing" or "cannot be async" does not follow it.
fn stand_in(item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        return item;
    };
    function.sig.asyncness = None;
    if function.sig.ident == "main" {
        function.sig.inputs.clear();
    }
    function.block = parse_quote!({ ::core::unreachable!() });
    quote!(#[allow(unused)] #function)
}

#[cfg(test)]
mod tests {
    use super::Entry;

    const MAIN: &str = "async fn main() {}";

    /// Checks the error's message, and the source text that the compiler would underline.
    #[track_caller]
    fn assert_refused(entry: Entry, settings: &str, item: &str, underlined: &str, says: &str) {
        let error = entry
            .try_expand(settings.parse().unwrap(), item.parse().unwrap())
            .unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
        assert_eq!(error.span().source_text().unwrap(), underlined);
    }

    #[test]
    fn a_wrong_item_is_underlined_with_the_remedy() {
        for (item, underlined, says) in [
            ("fn main() {}", "fn", "write `async fn`"),
            ("struct Main;", "struct", "belongs on an `async fn`"),
            ("async fn main(n: u8) {}", "n: u8", "std::env::args"),
        ] {
            assert_refused(Entry::Main, "", item, underlined, says);
        }
        let twice = "#[test] async fn twice() {}";
        assert_refused(Entry::Test, "", twice, "#[test]", "remove `#[test]`");
    }

    #[test]
    fn a_wrong_setting_is_underlined_with_the_remedy() {
        for (settings, underlined, says) in [
            ("Lifo", "Lifo", "`name = value`"),
            ("policy(Lifo)", "policy", "`name = value`"),
            ("capacity = 1, capacity = 2", "capacity", "set twice"),
            ("capacity = 1 max_tasks = 2", "max_tasks", "expected `,`"),
            ("flavor = \"current_thread\"", "flavor", "remove it"),
            ("worker_threads = 2", "worker_threads", "remove it"),
            ("start_paused = true", "start_paused", "Clock::Virtual"),
            ("unhandled_panic = \"ignore\"", "unhandled_panic", "OnPanic"),
        ] {
            assert_refused(Entry::Main, settings, MAIN, underlined, says);
        }
    }

    #[test]
    fn an_error_leaves_a_main_that_draws_no_second_error() {
        let item = "async fn main(n: u8) { work(n).await }".parse().unwrap();
        let output = Entry::Main.expand(Default::default(), item).to_string();
        assert!(output.contains("compile_error"), "{output}");
        assert!(output.contains("] fn main ()"), "{output}");
        assert!(!output.contains("await"), "{output}");
    }

    #[test]
    fn any_setting_becomes_a_builder_call_in_order() {
        let settings = "clock = Clock::Virtual, shutdown_timeout = LIMIT,";
        let output = Entry::Main.expand(settings.parse().unwrap(), MAIN.parse().unwrap());
        let output = output.to_string().replace(' ', "");
        let calls = "builder().clock(Clock::Virtual).shutdown_timeout(LIMIT).build()";
        assert!(output.contains(calls), "{output}");
    }
}
