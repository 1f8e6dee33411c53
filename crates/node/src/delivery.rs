//! The life cycle, under `Delivery`. Requests come as JSON, and edits go back.

use std::sync::{Arc, Mutex};

use drift_guard_adapters::json_text::{Document, Text};
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{self as adapters, Failure, Outcome};
use drift_guard_core as core;
use drift_guard_core::report::Report;
use drift_guard_core::store::Placement;
use drift_guard_host::bindings::{self, Editing, Editor};
use napi::Env;
use napi_derive::napi;

use crate::draft::count;
use crate::fault::{Result, thrown};
use crate::lane::{InLane, lock};
use crate::loan::{Lent, Loan};
use crate::mailbox::Mailbox;
use crate::promise::{Promise, Value};
use crate::values::{Block, Entry, Message, all, blocks, edited};
use crate::warnings::warn_of_outage;

#[napi]
pub struct Delivery {
    inner: InLane<Arc<Mutex<adapters::Delivery>>>,
    editor: Editor,
}

#[napi(object, object_to_js = false)]
pub struct DeliveryOptions {
    pub conversation: Option<String>,
    pub put_back: Option<bool>,
    pub format: Option<String>,
    pub site: Option<String>,
    pub budget: Option<f64>,
    pub images_beside_results: Option<bool>,
    pub keeps_mail_in_results: Option<bool>,
}

/// The mail of the request under way.
#[napi(object, object_from_js = false)]
pub struct UnderWay {
    pub blocks: Vec<Block>,
    pub entries: Vec<Vec<Entry>>,
    pub receipt: Option<String>,
    pub removes_look_alikes: bool,
}

#[napi(object, object_from_js = false)]
pub struct Ending {
    pub held: f64,
    pub returned: Vec<Message>,
    pub wake: Vec<Block>,
}

impl Delivery {
    /// Gives the call's result, and what is under way after it.
    fn call<'env, V: Value>(
        &self,
        env: &'env Env,
        call: impl FnOnce(&mut adapters::Delivery) -> Result<V> + Send + 'static,
    ) -> Promise<'env> {
        self.inner.call(env, |delivery| {
            let delivery = &mut *lock(delivery);
            let value = call(delivery)?;
            let under_way = UnderWay {
                blocks: blocks(delivery.blocks(), delivery.users_block()),
                entries: (0..delivery.blocks().len()).map(|it| all(delivery.entries(it))).collect(),
                receipt: delivery.receipt().map(ToString::to_string),
                removes_look_alikes: delivery.mailbox().removes_look_alikes(),
            };
            Ok((value, under_way))
        })
    }

    fn report<'env>(
        &self,
        env: &'env Env,
        report: impl FnOnce(&mut adapters::Delivery) + Send + 'static,
    ) -> Promise<'env> {
        self.inner.report(env, |delivery| {
            report(&mut lock(delivery));
            Ok(())
        })
    }
}

/// The blocks of an outcome, which may also be news of an outage.
fn taken(delivery: &adapters::Delivery, outcome: &Outcome) -> Vec<Block> {
    warn_of_outage(delivery.mailbox(), outcome);
    blocks(outcome.blocks(), delivery.users_block())
}

#[napi]
impl Delivery {
    #[napi(constructor, catch_unwind)]
    pub fn new(mailbox: &Mailbox, options: DeliveryOptions) -> napi::Result<Self> {
        options.format.as_deref().map(str::parse::<Format>).transpose().map_err(thrown)?;
        let take = bindings::take_options(options.site.as_deref(), count(options.budget));
        let delivery = adapters::Delivery::new(mailbox.0.clone())
            .conversation(options.conversation.unwrap_or_default())
            .options(take.map_err(thrown)?);
        Ok(Self {
            inner: InLane::new(Arc::new(Mutex::new(delivery)), mailbox.0.lane.clone()),
            editor: Editor {
                put_back: options.put_back.unwrap_or(false),
                images_beside_results: options.images_beside_results.unwrap_or(false),
                keeps_mail_in_results: options.keeps_mail_in_results.unwrap_or(false),
            },
        })
    }

    #[napi(catch_unwind)]
    pub fn edit<'env>(
        &self,
        env: &'env Env,
        call: String,
        request: String,
        is_text: bool,
        format: Option<String>,
    ) -> Promise<'env> {
        let editor = self.editor;
        let editing = match call.as_str() {
            "before" => Editing::Before,
            "check" => Editing::Check,
            _ => Editing::Restore,
        };
        self.call(env, move |delivery| {
            let outcome = editor.edit(delivery, editing, &request, format.as_deref())?;
            warn_of_outage(delivery.mailbox(), &outcome);
            Ok(edited(&request, delivery.edits(), is_text)?)
        })
    }

    #[napi(catch_unwind)]
    pub fn take<'env>(&self, env: &'env Env, at: String) -> Promise<'env> {
        self.call(env, move |delivery| {
            let outcome = delivery.take(bindings::at(&at)?)?;
            Ok(taken(delivery, &outcome))
        })
    }

    #[napi(catch_unwind)]
    pub fn sent<'env>(&self, env: &'env Env, texts: String) -> Promise<'env> {
        self.call(env, move |delivery| {
            let missing = delivery.sent_in(Text::parse(&texts)?.json());
            Ok(blocks(&missing, delivery.users_block()))
        })
    }

    /// Gives nothing if `output` stays as it is.
    #[napi(catch_unwind)]
    pub fn remove_look_alikes<'env>(&self, env: &'env Env, mut output: String) -> Promise<'env> {
        self.call(env, move |it| Ok((it.remove_look_alikes(&mut output) > 0).then_some(output)))
    }

    /// Mail to return is on loan.
    #[napi(catch_unwind)]
    pub fn end<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        wake: bool,
        hand_back: bool,
    ) -> Promise<'env> {
        let slot = loan.slot();
        self.call(env, move |delivery| {
            let (outcome, lent) =
                delivery.end_lending(|it| bindings::limited(it, wake, hand_back))?;
            let returned = lent.as_ref().map(core::HandBack::messages).unwrap_or_default();
            lent.into_iter().for_each(|mail| slot.fill(Lent::HandBack(mail)));
            let held = if let Outcome::Held(held) = outcome { held as f64 } else { 0.0 };
            Ok(Ending { held, returned: all(&returned), wake: taken(delivery, &outcome) })
        })
    }

    #[napi(catch_unwind)]
    pub fn forget<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.call(env, |delivery| Ok(delivery.forget()?))
    }

    /// Each block with its anchor.
    #[napi(catch_unwind)]
    pub fn recorded<'env>(&self, env: &'env Env, conversation: String) -> Promise<'env> {
        self.call(env, move |delivery| {
            let placements = delivery.mailbox().placements(&conversation)?;
            let (anchors, found): (Vec<_>, Vec<_>) =
                placements.into_iter().map(|it| (it.anchor, it.block)).unzip();
            Ok(anchors.into_iter().zip(blocks(&found, None)).collect::<Vec<_>>())
        })
    }

    /// The store hears of it with the next report, which is to be `answered`.
    #[napi(catch_unwind)]
    pub fn record_users_block<'env>(
        &self,
        env: &'env Env,
        conversation: String,
        anchor: String,
    ) -> Promise<'env> {
        self.report(env, |delivery| {
            let Some(block) = delivery.users_block().cloned() else { return };
            delivery.mailbox().report(Report::Recorded(Placement { conversation, anchor, block }));
        })
    }

    /// The store hears of it with the next call.
    #[napi(catch_unwind)]
    pub fn unrecord<'env>(
        &self,
        env: &'env Env,
        conversation: String,
        anchors: Vec<String>,
    ) -> Promise<'env> {
        self.report(env, |it| it.mailbox().report(Report::Unrecorded(conversation, anchors)))
    }

    #[napi(catch_unwind)]
    pub fn detach<'env>(&self, env: &'env Env, guarded: bool) -> Promise<'env> {
        self.call(env, move |it| {
            let receipt = if guarded { it.detach_before_guards() } else { it.detach() };
            Ok(receipt.as_ref().map(ToString::to_string))
        })
    }

    /// Each block is its site and its text.
    #[napi(catch_unwind)]
    pub fn resume<'env>(
        &self,
        env: &'env Env,
        receipt: String,
        saved: Vec<(String, String)>,
    ) -> Promise<'env> {
        self.call(env, move |delivery| {
            let block = |(site, text): (String, String)| Ok(core::Block::new(site.parse()?, text));
            let saved = saved.into_iter().map(block).collect::<core::Result<_>>()?;
            Ok(bindings::resumed_word(delivery.resume(&receipt.parse()?, saved)?))
        })
    }

    #[napi(catch_unwind)]
    pub fn was_read<'env>(&self, env: &'env Env, receipt: String) -> Promise<'env> {
        self.call(env, move |delivery| Ok(delivery.was_read(&receipt.parse()?)?))
    }

    #[napi(catch_unwind)]
    pub fn rewritten<'env>(&self, env: &'env Env, old: String, new: String) -> Promise<'env> {
        self.report(env, move |delivery| delivery.rewritten(&old, &new))
    }

    #[napi(catch_unwind)]
    pub fn answered<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.report(env, adapters::Delivery::answered)
    }

    #[napi(catch_unwind)]
    pub fn unread<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.report(env, |delivery| delivery.failed(Failure::Unread))
    }

    /// Each error is an HTTP status, if it has one, and its text.
    #[napi(catch_unwind)]
    pub fn failed<'env>(
        &self,
        env: &'env Env,
        errors: Vec<(Option<u16>, String)>,
    ) -> Promise<'env> {
        self.report(env, move |delivery| delivery.failed(bindings::failure(&errors)))
    }

    #[napi(catch_unwind)]
    pub fn refused<'env>(&self, env: &'env Env, reason: String) -> Promise<'env> {
        self.report(env, |delivery| delivery.failed(Failure::Guarded(reason)))
    }

    #[napi(catch_unwind)]
    pub fn stop<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.report(env, adapters::Delivery::stop)
    }

    #[napi(catch_unwind)]
    pub fn begin_run<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.report(env, adapters::Delivery::begin_run)
    }

    #[napi(catch_unwind)]
    pub fn reset<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.report(env, adapters::Delivery::reset)
    }
}
