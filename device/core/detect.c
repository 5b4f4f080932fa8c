#include "detect.h"

#include "marker.h"
#include "rules.h"
#include "sequence.h"

#define SEQUENCE_TAG PB_TAG('S', 'E', 'Q', 'N')

enum {
    SURE = 2 * PB_ONE,   /* a logit above which a beat is learned from */
    FORGOTTEN_MS = 8000, /* since the beat before: longer is all the same, and must not wrap */
    SETTLED_INTERVALS = 8,
    QRS_MS = 150,
    TRUSTED = PB_ONE / 3,
};

bool pb_detector_init(pb_detector *detector, pb_bytes tables)
{
    memset(detector, 0, sizeof *detector);
    detector->last_time = (uint32_t)-FORGOTTEN_MS;
    detector->best_rejected = PB_NO_SCORE;
    detector->usual_interval = detector->interval[0] = detector->interval[1] = (int16_t)pb_log_interval(800);
    detector->unevenness = PB_ONE / 4;
    pb_series_init(&detector->series);
    for (int l = 0; l < PB_MAX_LEADS; l++) {
        detector->witness[l].trust = PB_ONE / 2;
        detector->witness[l].last_slot = PB_SLOTS;
    }
    return pb_scorers_open(&detector->scorers, tables) &&
           pb_net_open(&detector->sequence, pb_tables_find(tables, SEQUENCE_TAG), PB_SEQUENCE_INPUTS) == 4;
}

static void learn(pb_witness *witness, const pb_candidate *beat, int32_t since_ms)
{
    int32_t interval = pb_log_interval(since_ms), last = witness->last_slot;
    bool calm = pb_unrest(&witness->profile, beat) < PB_RESTLESS;
    int slot = witness->last_slot = (uint8_t)pb_profile_learn(&witness->profile, beat);
    const int16_t *share = witness->profile.bank.share;
    /* A template's first beat sets its intervals. After that only calm ones move them. */
    if (share[slot] <= PB_ONE_BEAT) witness->before[slot] = witness->after[slot] = (int16_t)interval;
    if (!calm || last == PB_SLOTS) return;
    witness->before[slot] += (int16_t)((interval - witness->before[slot]) / 4);
    witness->after[last] += (int16_t)((interval - witness->after[last]) / (share[last] <= PB_ONE_BEAT ? 1 : 4));
}

static void follow_rhythm(pb_detector *detector, uint32_t time, int32_t logit)
{
    int32_t since_ms = (int32_t)(time - detector->last_time), interval = pb_log_interval(since_ms);
    if (since_ms < PB_SILENCE_MS && pb_min(logit, detector->last_logit) > PB_ONE) {
        int32_t off = interval - detector->usual_interval;
        if (detector->intervals_seen < SETTLED_INTERVALS) detector->intervals_seen++;
        /* Limited steps make this a running median, which a missed or an extra beat hardly moves. */
        bool settled = detector->intervals_seen == SETTLED_INTERVALS;
        detector->usual_interval += (int16_t)(settled ? pb_clamp(off, -48, 48) / 4 : off / detector->intervals_seen);
        detector->unevenness += (int16_t)((pb_min(pb_abs(off), PB_ONE / 2) - detector->unevenness + 4) >> 3);
    }
    detector->interval[1] = detector->interval[0];
    detector->interval[0] = (int16_t)interval;
    detector->last_time = time;
    detector->last_logit = (int16_t)pb_min(logit, 12 * PB_ONE);
    detector->usual_doubt += (int16_t)((detector->doubt - detector->usual_doubt) >> 3);
    detector->best_rejected = PB_NO_SCORE;
    detector->doubt = 0;
}

/* The lead's best candidate for the same beat as the leader's, if it has one. */
static const pb_candidate *view_in(const pb_detector *detector, const pb_candidate *leader, int lead)
{
    const pb_candidate *view = NULL;
    if (leader->lead == lead) return leader;
    for (uint32_t position = detector->oldest; position != detector->end; position++) {
        const pb_candidate *other = pb_queued(detector, position);
        if (other->lead == lead && pb_abs((int32_t)(other->time - leader->time)) <= PB_SAME_BEAT_MS &&
            other->score > (view ? view->score : -2 * PB_ONE))
            view = other;
    }
    return view;
}

static void count_doubt(pb_detector *detector, int32_t logit)
{
    if (pb_abs(logit) < 6 * PB_ONE)
        detector->doubt = (int16_t)pb_min(detector->doubt + (pb_sigmoid(-pb_abs(logit)) >> 7), 4 * PB_ONE);
}

/* Learns what two usual beats in a row show: the steady interval, and how far the leads' peaks lie apart. */
static void learn_usual_timing(pb_detector *detector, const pb_candidate *const *views, const pb_candidate *leader)
{
    pb_profile *first = &detector->witness[0].profile, *second = &detector->witness[1].profile;
    const pb_witness *own = &detector->witness[leader->lead];
    bool usual = own->last_slot == own->profile.calm.usual, calm = pb_unrest(&own->profile, leader) < PB_RESTLESS;
    if (usual && detector->last_was_usual)
        pb_series_learn(&detector->series, (int32_t)(leader->time - detector->last_time), calm);
    detector->last_was_usual = usual;
    if (!calm || detector->witness[0].last_slot != first->calm.usual ||
        detector->witness[1].last_slot != second->calm.usual)
        return;
    second->lag_ms += (int16_t)(((int32_t)(views[1]->time - views[0]->time) - second->lag_ms) / 2);
    first->lag_ms = (int16_t)-second->lag_ms;
}

static void settle(pb_detector *detector, const pb_trace *trace, pb_detection *beat)
{
    const pb_candidate *leader = pb_queued(detector, detector->leader), *views[PB_MAX_LEADS] = {NULL};
    int32_t logit = detector->leader_logit;
    count_doubt(detector, logit);
    *beat = (pb_detection){.logit = (int16_t)logit, .doubt = detector->doubt, .noise = 4 * PB_ONE};
    for (int l = 0; l < trace->leads; l++) {
        pb_witness *witness = &detector->witness[l];
        const pb_candidate *view = views[l] = view_in(detector, leader, l);
        int32_t shown = view ? pb_clamp(PB_ONE / 2 + view->score / 8, 0, PB_ONE) : 0;
        witness->trust += (int16_t)((shown - witness->trust + 4) >> 3);
        if (view && logit > SURE && view->shape_logit > -PB_ONE)
            learn(witness, view, (int32_t)(leader->time - detector->last_time));
        else
            witness->last_slot = PB_SLOTS;
        if (view) witness->last_shape = view->shape, witness->last_size = view->size;
        if (view == leader || (witness->trust > TRUSTED && view)) {
            beat->shown_by |= (uint8_t)(1 << l);
            beat->noise = (int16_t)pb_min(
                beat->noise, view->surround - (witness->profile.level ? witness->profile.level : view->size));
        }
    }
    learn_usual_timing(detector, views, leader);
    follow_rhythm(detector, leader->time, logit);
    detector->leader_logit = 0;

    /* Leads peak at different instants, so changing the one that is timed puts a blip in the intervals. */
    int32_t advantage = detector->witness[1].trust - detector->witness[0].trust;
    detector->marker_lead = trace->leads == 2 && advantage > (detector->marker_lead ? 8 : PB_ONE / 4);
    const pb_candidate *timed = views[detector->marker_lead] ? views[detector->marker_lead] : leader;
    int index = pb_trace_index(trace, pb_trace_unwrap(trace, timed->time) + 4);
    beat->time_ms = trace->origin_ms + 8 * index +
                    pb_place_marker(trace->lead[timed->lead].wave + index, &detector->witness[timed->lead].polarity,
                                    &beat->amplitude_uv);
}

/* A pacing spike or a first deflection, just before a clear peak, would give the same beat if it were chosen.
 * Being unsure of it is therefore no doubt about the beats. */
static bool starts_clear_beat(const pb_detector *detector, const pb_candidate *candidate)
{
    for (uint32_t position = detector->undecided; position != detector->end; position++) {
        const pb_candidate *later = pb_queued(detector, position);
        if ((int32_t)(later->time - candidate->time) > QRS_MS) break;
        if (later->score > PB_VERY_SURE) return true;
    }
    return false;
}

static void decide(pb_detector *detector, const pb_trace *trace, pb_sink *sink)
{
    uint32_t position = detector->undecided++;
    const pb_candidate *candidate = pb_queued(detector, position);
    int32_t since_ms = (int32_t)(candidate->time - detector->last_time);
    int16_t features[PB_SEQUENCE_INPUTS], logits[4];
    const pb_witness *own = &detector->witness[candidate->lead];
    if (pb_rule_refractory(candidate, since_ms, &own->last_shape, own->last_size)) return;
    bool obvious = candidate->obvious && since_ms >= 2 * PB_REFRACTORY_MS;
    bool outdone = detector->leader_logit && pb_queued(detector, detector->leader)->obvious;
    int32_t periodicity = 0;
    if (!(obvious || outdone) || pb_is_tapped(sink)) {
        periodicity = pb_sequence_describe(detector, trace, position, features);
        pb_show(sink, SEQUENCE_TAG, pb_trace_unwrap(trace, candidate->time), features, PB_SEQUENCE_INPUTS);
        pb_net_run(&detector->sequence, features, logits);
    }
    if (outdone) return;
    if (obvious) logits[0] = PB_OBVIOUS_LOGIT;
    if (pb_rule_strange_in_noise(&own->profile, candidate, logits[0]) ||
        pb_rule_timing_alone(&own->profile, candidate, logits[0], periodicity) ||
        pb_rule_after_silence(&own->profile, candidate, since_ms, logits[0], periodicity))
        logits[0] = (int16_t)pb_min(logits[0], 0);
    if (pb_rule_clear_restart(&own->profile, candidate, since_ms)) logits[0] = (int16_t)pb_max(logits[0], PB_VERY_SURE);
    if (logits[0] > detector->leader_logit) {
        detector->leader = position;
        detector->leader_logit = logits[0];
    } else if (!detector->leader_logit) {
        detector->best_rejected = (int16_t)pb_max(detector->best_rejected, logits[0]);
        if (!starts_clear_beat(detector, candidate)) count_doubt(detector, logits[0]);
    }
}

static void enqueue(pb_detector *detector, const pb_trace *trace, pb_sink *sink)
{
    uint32_t first = detector->end;
    pb_series_next_cell(&detector->series);
    for (int l = 0; l < trace->leads && detector->end - detector->oldest < PB_QUEUE; l++) {
        pb_candidate *found = &detector->queue[detector->end % PB_QUEUE];
        pb_profile *profile = &detector->witness[l].profile;
        if (!pb_candidate_find(&detector->scorers, trace, l, profile, &detector->witness[!l].profile, found, sink))
            continue;
        found->link = pb_series_add(&detector->series, pb_fitted_time(found), found->score, found->obvious);
        detector->end++;
    }
    if (detector->end - first < 2) return;
    pb_candidate *a = &detector->queue[first % PB_QUEUE], *b = &detector->queue[(first + 1) % PB_QUEUE];
    if ((int32_t)(b->time - a->time) < 0) {
        pb_candidate earlier = *b;
        *b = *a;
        *a = earlier;
    }
}

/* Whether the next candidate, at this time or later, could still take the leader's place. */
static bool has_rival(const pb_detector *detector, uint32_t next_time)
{
    const pb_candidate *leader = pb_queued(detector, detector->leader),
                       *next = pb_queued(detector, detector->undecided);
    int32_t after_ms = (int32_t)(next_time - leader->time);
    if (after_ms > PB_REFRACTORY_MS) return false;
    const pb_candidate *view = detector->undecided != detector->end ? view_in(detector, leader, next->lead) : NULL;
    return !view || pb_rule_refractory(next, after_ms, &view->shape, view->size);
}

bool pb_detector_step(pb_detector *detector, const pb_trace *trace, pb_detection *beat, pb_sink *sink)
{
    enqueue(detector, trace, sink);
    /* Candidates before this time have all their neighbours in the queue. */
    uint32_t ripe = (uint32_t)pb_trace_now(trace) - (PB_CANDIDATE_LAG_CELLS - 1) * PB_CELL_MS - PB_LOOK_AHEAD_MS;
    bool settled = false;
    for (;;) {
        bool waiting = detector->undecided != detector->end;
        uint32_t next = waiting ? pb_queued(detector, detector->undecided)->time : ripe + PB_LOOK_AHEAD_MS;
        if (detector->leader_logit && !has_rival(detector, next)) {
            if (settled) break;
            settle(detector, trace, beat);
            settled = true;
        }
        /* A rival of the leader is weighed at once, so that no run of rivals can hold a beat back for long. */
        if (!waiting || (int32_t)(ripe - next) < (detector->leader_logit ? -PB_REFRACTORY_MS : 0)) break;
        decide(detector, trace, sink);
    }
    while (detector->oldest != detector->undecided &&
           (int32_t)(ripe - pb_queued(detector, detector->oldest)->time) > 2 * PB_REFRACTORY_MS)
        detector->oldest++;
    if ((int32_t)(ripe - detector->last_time) > FORGOTTEN_MS) detector->last_time = ripe - FORGOTTEN_MS;
    return settled;
}
